// All that probes, judges and tells. A skip and --status need none of it, so the commands load it
// only when they do. They load it whole and first: our files may be gone by a job's end.

export { flush } from "../alert/outbox.ts";
export { admitAfterProbes, concludeCall } from "../call/call.ts";
export { tryRecord } from "../probe/record.ts";
