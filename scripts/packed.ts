// The packed form: a shell header, then a tar archive of this Deno and our bundle.

import { createHash } from "node:crypto";
import { dirname, namesIn } from "../lib/base/files.ts";
import { shellWord } from "../lib/base/text.ts";
import { HIDDEN_PREFIX, PACKED_MARK, RUNTIME_VARIABLES } from "../lib/config/executable.ts";
import { SURVEY } from "../lib/process/inherited.ts";
import { PACKED_FLAGS } from "./bundle.ts";
import { mustRun, ROOT } from "./run.ts";

function header(hash: string, files: string[]): string {
  const template = Deno.readTextFileSync(`${ROOT}/scripts/packed_header.sh`);
  const hide = RUNTIME_VARIABLES.map((name) =>
    `  [ -z "\${${name}+set}" ] || { export ${HIDDEN_PREFIX}${name}="$${name}"; unset ${name}; }`
  );
  const text = template
    .replace("@MARK@", PACKED_MARK)
    .replace("@HIDE@", () => hide.join("\n"))
    .replace("@SURVEY@", () => SURVEY)
    .replace("@FILES@", files.join(" "))
    .replace("@CR@", "\r")
    .replaceAll("@NOTE@", HIDDEN_PREFIX)
    .replaceAll("@FLAGS@", PACKED_FLAGS.map(shellWord).join(" "))
    .replaceAll("@HASH@", hash);
  return text.replaceAll("@FIRST_LINE@", String(text.split("\n").length));
}

/** Packs the folder `modules`, which it uses up. */
export async function pack(modules: string, output: string): Promise<void> {
  const names = namesIn(modules);
  const files = ["deno", ...names];
  const digest = createHash("sha256").update(`${Deno.version.deno} ${Deno.build.target}`);
  // Its flags decide what Deno has cached.
  digest.update(header("", files));
  for (const name of names) digest.update(Deno.readFileSync(`${modules}/${name}`));
  const hash = digest.digest("hex").slice(0, 16);
  const work = dirname(modules);
  Deno.symlinkSync(Deno.execPath(), `${modules}/deno`);
  Deno.renameSync(modules, `${work}/${hash}`);
  Deno.writeTextFileSync(output, header(hash, files), { mode: 0o755 });
  await mustRun(["sh", "-c", 'tar -chf - -b 512 -C "$0" "$1" >> "$2"', work, hash, output]);
}
