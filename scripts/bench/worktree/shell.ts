import { replaceFile } from "../../../lib/base/files.ts";
import type { Home } from "../home.ts";

/** Runs shell code that must succeed, in a folder under the home, and gives what it printed. */
export async function shell(home: Home, folder: string, code: string): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command("/bin/sh", {
    args: ["-ec", code],
    cwd: `${home.path}/${folder}`,
    clearEnv: true,
    env: home.env,
  }).output();
  const decoder = new TextDecoder();
  if (!success) throw new Error(`${code} failed: ${decoder.decode(stderr)}`);
  return decoder.decode(stdout);
}

/** Makes `origin`, and a clone of it named `checkout`, with the files that `fill` writes. */
export async function makeProject(home: Home, fill: string): Promise<void> {
  const config = "[user]\nname = Person\nemail = person@example.com\n[gc]\nauto = 0\n";
  replaceFile(`${home.path}/.gitconfig`, config);
  await shell(
    home,
    ".",
    `git init -q --bare -b main origin; git init -q -b main checkout; cd checkout
    ${fill}
    git add -A; git commit -qm First; git remote add origin "$HOME/origin"; git push -qu origin main`,
  );
}
