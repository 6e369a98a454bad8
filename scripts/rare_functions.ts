// The packed form loads the compiled code of its whole first file at every start, at a millisecond
// for each 50 KB. So the functions that everyday work never calls are moved into a text file, and
// are compiled on their first call. Which ones those are can make a command slower, and never wrong.

import { parseAst } from "rollup/parseAst";
import { dirname } from "../lib/base/paths.ts";

interface Declaration {
  name: string;
  start: number;
  end: number;
}

/** Runs everyday work, with `CLAUDE_NOTE` set once there is nothing left to set up. */
type Rehearsal = () => Promise<void>;

function functionsIn(code: string): Declaration[] {
  return parseAst(code).body.filter((node) => node.type === "FunctionDeclaration")
    .map((node) => ({ ...node as unknown as Declaration, name: node.id!.name }));
}

/**
 * Writes `code` to `main`, with `functions` in a file beside it. That is opened at once, since the
 * cache may be deleted while a job runs. A direct eval sees the module's own names.
 */
function writeDeferring(main: string, code: string, functions: Declaration[], onLoad = ""): void {
  let offset = 0;
  const standIns = functions.map(({ name, start, end }) =>
    `${name}=$deferred(${offset},${offset += end - start})`
  );
  const loader = `const $rare=Deno.openSync(import.meta.dirname+"/rare.txt");
function $deferred($from,$to){let $loaded;return function(...$args){if(!$loaded){${onLoad}
const $bytes=new Uint8Array($to-$from);$rare.seekSync($from,0);$rare.readSync($bytes);
$loaded=eval("("+new TextDecoder().decode($bytes)+")")}return $loaded.apply(this,$args)}}`;
  const rest = [{ end: 0 }, ...functions]
    .map(({ end }, index) => code.slice(end, functions[index]?.start));
  const texts = functions.map(({ start, end }) => code.slice(start, end));
  Deno.writeTextFileSync(`${dirname(main)}/rare.txt`, texts.join(""));
  Deno.writeTextFileSync(main, `${loader}const ${standIns};${rest.join(";")}`);
}

/** Rewrites the module `main`, whose text is ASCII, by what it calls in a rehearsal. */
export async function deferRareFunctions(main: string, rehearse: Rehearsal): Promise<void> {
  const code = Deno.readTextFileSync(main);
  const [all, notes] = [functionsIn(code), `${main}.called`];
  const note =
    `if(Deno.env.get("CLAUDE_NOTE"))$notes.writeSync(new TextEncoder().encode($to+" "));`;
  writeDeferring(main, code, all, note);
  // Opened before the guard gives up the right to write there.
  const open = `const $notes=Deno.openSync(${JSON.stringify(notes)},{append:true,create:true});`;
  Deno.writeTextFileSync(main, open + Deno.readTextFileSync(main));
  await rehearse();
  const called = new Set(Deno.readTextFileSync(notes).split(" ").map(Number));
  Deno.removeSync(notes);
  let offset = 0;
  writeDeferring(main, code, all.filter(({ start, end }) => !called.has(offset += end - start)));
}
