import { attempt } from "../../lib/base/errors.ts";

interface Python {
  path: string;
  version: string;
}

/** The classic guard has a `match` statement, and the Python that comes with macOS is too old. */
const DESCRIBE = `import json, platform, sys
assert sys.version_info >= (3, 10)
print(json.dumps({"path": sys.executable, "version": platform.python_version()}))`;

let found: Python | undefined;

function describe(program: string): Python {
  const { stdout } = new Deno.Command(program, { args: ["-c", DESCRIBE] }).outputSync();
  return JSON.parse(new TextDecoder().decode(stdout));
}

/** The interpreter itself, never a version manager's shim, which would slow the classic guard. */
export function python(): Python {
  for (const program of ["/usr/bin/python3", "python3"]) found ??= attempt(() => describe(program));
  if (!found) throw new Error("Cannot run the classic guard: install Python 3.10 or later");
  return found;
}
