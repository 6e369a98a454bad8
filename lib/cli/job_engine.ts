// What a job needs beyond the engine, loaded in the same way. A call has no use for it.

export * from "./engine.ts";
export { supervise, tellBroken } from "../job/supervisor.ts";
