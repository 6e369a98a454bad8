import { cpus, totalmem } from "node:os";
import { attempt } from "../../lib/base/errors.ts";
import { Home } from "./home.ts";
import { python } from "./python.ts";

/** What the figures were taken on. */
export async function describeMachine(): Promise<string> {
  using home = new Home("ours");
  const { stdout: product } = await home.guard(["--version"]);
  const model = attempt(() => cpus()[0].model.replace(/^unknown$/, ""));
  const [cores, memory] = [navigator.hardwareConcurrency, Math.round(totalmem() / 2 ** 30)];
  return [
    `- ${product.trim()}`,
    `- ${Deno.build.os} ${Deno.osRelease()} on ${Deno.build.arch}${model ? ` (${model})` : ""}, ` +
    `${cores} cores, ${memory} GB, load ${Deno.loadavg()[0].toFixed(2)} at the start`,
    `- Deno ${Deno.version.deno}; Python ${python().version} for the classic guard`,
  ].join("\n");
}
