import EventEmitter from "node:events";
import { defineUnsupported } from "./internal/errors.ts";

export default Object.assign(new EventEmitter(), {
  isPrimary: true,
  isMaster: true,
  isWorker: false,
  workers: {},
  settings: {},
  ...defineUnsupported(
    "cluster",
    ["Worker", "disconnect", "fork", "setupMaster", "setupPrimary"],
    "a plugin is one process",
  ),
});
