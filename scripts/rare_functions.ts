// The packed form loads the compiled code of its whole first file at every start, at a millisecond
// for each 50 KB. So the functions that everyday work never calls are moved into a text file, and
// are compiled on their first call. Which ones those are can make a command slower, and never wrong.

import { parseAst } from "rollup/parseAst";
import { dirname } from "../lib/base/paths.ts";

/** A top-level statement. One that declares a single function or variable has its name. */
interface Statement {
  text: string;
  name?: string;
  isFunction?: boolean;
}

function statementsIn(code: string): Statement[] {
  return parseAst(code).body.map((node) => {
    const { start, end } = node as unknown as { start: number; end: number };
    const text = code.slice(start, end);
    if (node.type === "FunctionDeclaration") return { text, name: node.id!.name, isFunction: true };
    const [only, ...more] = node.type === "VariableDeclaration" ? node.declarations : [];
    const isPlain = only?.id.type === "Identifier" && more.length === 0 && text.startsWith("var ");
    return { text, name: isPlain ? (only.id as { name: string }).name : undefined };
  });
}

/** The names that the statements which stay may use. A word that only looks like one does no harm. */
function namesInUse(all: Statement[], rare: Set<Statement>): Set<string> {
  const byName = new Map(all.map((statement) => [statement.name, statement]));
  const staying = new Set(
    all.filter((one) =>
      one.isFunction ? !rare.has(one) : !one.name && !one.text.startsWith("export")
    ),
  );
  const names = new Set<string>();
  for (const { text } of staying) {
    for (const word of text.match(/[\w$]+/g) ?? []) {
      const named = byName.get(word);
      names.add(word);
      if (named && !rare.has(named)) staying.add(named);
    }
  }
  return names;
}

/**
 * Writes a module with its `rare` functions in a file beside it, and with them the variables that
 * only they use. That file is opened at once, since the cache may be deleted while a job runs. A
 * direct eval sees the module's own names. `onLoad` is code that sees a function's `$name`.
 */
function writeDeferring(main: string, all: Statement[], rare: Set<Statement>, onLoad = ""): void {
  const inUse = onLoad ? undefined : namesInUse(all, rare);
  const goes = ({ name }: Statement): boolean => name !== undefined && inUse?.has(name) === false;
  const functions = all.filter((statement) => rare.has(statement));
  const variables = all.filter((statement) => !statement.isFunction && goes(statement));
  let offset = 0;
  const standIns = Map.groupBy(
    functions.map((one) => ({
      one,
      code: `${one.name}=$deferred(${offset},${offset += one.text.length});`,
    })),
    ({ one }) => goes(one),
  );
  const codeOf = (later: boolean): string =>
    standIns.get(later)?.map(({ code }) => code).join("") ?? "";
  const setUp = codeOf(true) + variables.map(({ text }) => text.slice("var ".length)).join("");
  const loader = `const $rare=Deno.openSync(import.meta.dirname+"/rare.txt");let $isSetUp;
function $load($from,$to,$wrap){const $bytes=new Uint8Array($to-$from);$rare.seekSync($from,0);
$rare.readSync($bytes);const $text=new TextDecoder().decode($bytes);return eval($wrap?"("+$text+")":$text)}
function $setUp(){if(!$isSetUp){$isSetUp=true;$load(${offset},${offset + setUp.length})}}
function $deferred($from,$to){let $loaded;return function(...$args){if(!$loaded){${onLoad}
$setUp();$loaded=$load($from,$to,true)}return $loaded.apply(this,$args)}}`;
  const names = [...functions, ...variables].map(({ name }) => name);
  const rest = all.filter((one) => !rare.has(one) && !variables.includes(one));
  const join = (statements: Statement[]): string => statements.map(({ text }) => text).join("");
  Deno.writeTextFileSync(`${dirname(main)}/rare.txt`, join(functions) + setUp);
  Deno.writeTextFileSync(main, `${loader}var ${names};${codeOf(false)}${join(rest)}`);
}

/**
 * Rewrites the module `main`, whose text is ASCII, by what it calls in a rehearsal. That runs
 * everyday work, with `CLAUDE_NOTE` set once there is nothing left to set up.
 */
export async function deferRareFunctions(
  main: string,
  rehearse: () => Promise<void>,
): Promise<void> {
  // What it exports is set up before the first module that may import it.
  const all = statementsIn(
    Deno.readTextFileSync(main).replaceAll("import(String(", "import($setUp()??String("),
  );
  const [functions, notes] = [all.filter(({ isFunction }) => isFunction), `${main}.called`];
  const note =
    `if(Deno.env.get("CLAUDE_NOTE"))$notes.writeSync(new TextEncoder().encode($to+" "));`;
  writeDeferring(main, all, new Set(functions), note);
  // Opened before the guard gives up the right to write there.
  const open = `const $notes=Deno.openSync(${JSON.stringify(notes)},{append:true,create:true});`;
  Deno.writeTextFileSync(main, open + Deno.readTextFileSync(main));
  await rehearse();
  const called = new Set(Deno.readTextFileSync(notes).split(" ").map(Number));
  Deno.removeSync(notes);
  let offset = 0;
  writeDeferring(
    main,
    all,
    new Set(functions.filter(({ text }) => !called.has(offset += text.length))),
  );
}
