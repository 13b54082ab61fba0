import * as namespace from "npm:unenv/node/internal/crypto/constants";

export const constants = { ...namespace };
