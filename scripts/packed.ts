// The packed form: a shell header, then a tar archive of this Deno and our bundle.

import { createHash } from "node:crypto";
import { PACKED_MARK } from "../lib/config/executable.ts";
import { HIDDEN_PREFIX, RUNTIME_VARIABLES } from "../lib/config/packed_start.ts";
import { SURVEY } from "../lib/process/inherited.ts";
import { namesIn } from "../lib/base/files.ts";
import { dirname } from "../lib/base/paths.ts";
import { shellWord } from "../lib/base/text.ts";
import { MODULES, PACKED_FLAGS } from "./bundle.ts";
import { deferRareCode } from "./rare_code.ts";
import { rehearse, WORK } from "./rehearsal.ts";
import { mustRun, ROOT } from "./run.ts";

function header(hash: string): string {
  const template = Deno.readTextFileSync(`${ROOT}/scripts/packed_header.sh`);
  const hide = RUNTIME_VARIABLES.map((name) =>
    `  [ -z "\${${name}+set}" ] || { export ${HIDDEN_PREFIX}${name}="$${name}"; unset ${name}; }`
  );
  const text = template
    .replace("@MARK@", PACKED_MARK)
    .replace("@HIDE@", () => hide.join("\n"))
    .replace("@SURVEY@", () => SURVEY)
    .replace("@CR@", "\r")
    .replaceAll("@NOTE@", HIDDEN_PREFIX)
    .replaceAll("@FLAGS@", PACKED_FLAGS.map(shellWord).join(" "))
    .replaceAll("@HASH@", hash);
  return text.replaceAll("@FIRST_LINE@", String(text.split("\n").length));
}

/** Packs the folder `modules`, which it uses up. */
export async function pack(modules: string, output: string): Promise<void> {
  Deno.copyFileSync(Deno.execPath(), `${modules}/deno`);
  // The header wants this file in each kind, and a job's rehearsal needs two kinds.
  Deno.writeTextFileSync(`${modules}/${MODULES}/rare.txt`, "\0");
  for (const kind of Object.keys(WORK).filter((kind) => kind !== MODULES)) {
    await mustRun(["cp", "-R", `${modules}/${MODULES}`, `${modules}/${kind}`]);
  }
  const digest = createHash("sha256").update(`${Deno.version.deno} ${Deno.build.target}`);
  // Its flags decide what Deno has cached.
  digest.update(header(""));
  for (const [kind, work] of Object.entries(WORK)) {
    const folder = `${modules}/${kind}`;
    await deferRareCode(folder, () => rehearse(work, header("rehearsal"), modules));
    for (const name of namesIn(folder)) digest.update(Deno.readFileSync(`${folder}/${name}`));
  }
  const hash = digest.digest("hex").slice(0, 16);
  const work = dirname(modules);
  Deno.renameSync(modules, `${work}/${hash}`);
  Deno.writeTextFileSync(output, header(hash), { mode: 0o755 });
  await mustRun(["sh", "-c", 'tar -cf - -C "$0" "$1" >> "$2"', work, hash, output]);
}
