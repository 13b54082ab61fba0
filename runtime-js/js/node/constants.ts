import * as cryptoConstants from "npm:unenv/node/internal/crypto/constants";
import * as fileConstants from "npm:unenv/node/internal/fs/constants";
import { dlopen, errno, priority, signals } from "npm:unenv/node/internal/os/constants";

export default { ...cryptoConstants, ...dlopen, ...errno, ...priority, ...signals, ...fileConstants };
