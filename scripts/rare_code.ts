// The packed form loads the compiled code of its whole first file at every start, at a millisecond
// for each 50 KB. So each function and table that everyday work never uses is moved into a text
// file, and is compiled when it is first used. The choice changes only the speed, as long as making
// a top-level value has no effect and reads no clock, and no exported variable is assigned again.

import { parseAst } from "rollup/parseAst";
import { namesIn } from "../lib/base/files.ts";

/** The minifier's names are no longer. A longer one is some library's look for a real global. */
const NAME_LENGTH = 3;

/** A top-level statement. One that defines a single name can be moved. */
interface Statement {
  text: string;
  definition?: { name: string; value: string; isFunction: boolean };
}

type Node = Extract<ReturnType<typeof parseAst>, { type: "Program" }>["body"][number];
type Export = Record<"local" | "exported", { name: string }>;

function statementOf(node: Node, code: string): Statement {
  function textOf(part: object): string {
    const { start, end } = part as { start: number; end: number };
    return code.slice(start, end);
  }
  const isFunction = node.type === "FunctionDeclaration";
  const [only, ...more] = node.type === "VariableDeclaration" ? node.declarations : [];
  const [id, value] = isFunction ? [node.id, node] : [only?.id, only?.init];
  const name = id?.type === "Identifier" && id.name;
  const isMovable = name && name.length <= NAME_LENGTH && !(name in globalThis) && value &&
    more.length === 0;
  const text = textOf(node);
  return isMovable ? { text, definition: { name, value: textOf(value), isFunction } } : { text };
}

/**
 * A name that the module no longer declares is looked for on the global object, and so reaches this
 * proxy, which defines it there. A direct eval sees the module's own names. The file is opened at
 * once, since the cache may be deleted while a job runs.
 */
function loader(size: number, onLoad: string): string {
  return `const $file=Deno.openSync(import.meta.dirname+"/rare.txt");let $text;
function $codeOf($name){
  if(typeof $name!=="string"||$name.length>${NAME_LENGTH})return;
  if(!$text){
    const $bytes=new Uint8Array(${size});
    if($file.readSync($bytes)!==${size})throw new Error("The unpacked copy is damaged: delete "+import.meta.dirname);
    $text=new TextDecoder().decode($bytes)}
  const $start=$text.indexOf("\\0"+$name+"=")+1;
  if($start)return $text.slice($start+$name.length+1,$text.indexOf("\\0",$start))}
export function $evaluate($code){return eval($code)}
Object.setPrototypeOf(globalThis,new Proxy(Object.create(Object.getPrototypeOf(globalThis)),{
  has:($base,$name)=>$name in $base||!!$codeOf($name),
  get($base,$name,$self){
    const $code=$codeOf($name);if(!$code)return Reflect.get($base,$name,$self);
    ${onLoad}return globalThis[$name]=$evaluate("("+$code+")")}}));`;
}

/** Code for a rehearsal: to run `first`, and `onLoad` with each `$name` that is loaded. */
interface Hooks {
  first?: string;
  onLoad?: string;
}

/** Writes main.mjs with only the definitions that are `used`, and rare.txt with the others. */
function writeParts(folder: string, all: Statement[], used: string[], hooks: Hooks = {}): void {
  const { first = "", onLoad = "" } = hooks;
  let [kept, rare] = ["", "\0"];
  for (const { text, definition } of all) {
    if (!definition || used.includes(definition.name)) kept += text;
    else rare += `${definition.name}=${definition.value}\0`;
  }
  const bytes = new TextEncoder().encode(rare);
  Deno.writeFileSync(`${folder}/rare.txt`, bytes);
  Deno.writeTextFileSync(`${folder}/main.mjs`, first + loader(bytes.length, onLoad) + kept);
}

/** A module can export only what it declares, so the others get their imports from exports.mjs. */
function moveExports(folder: string, exports: Export[], all: Statement[]): void {
  for (const name of namesIn(folder)) {
    const code = Deno.readTextFileSync(`${folder}/${name}`);
    Deno.writeTextFileSync(`${folder}/${name}`, code.replaceAll('"./main.mjs"', '"./exports.mjs"'));
  }
  const functions = all.flatMap(({ definition }) => definition?.isFunction ? definition.name : []);
  const lines = exports.map(({ local: { name }, exported }, index) =>
    `const $${index}=${functions.includes(name) ? "onCall" : "$evaluate"}("${name}");` +
    `export{$${index} as ${exported.name}};`
  );
  Deno.writeTextFileSync(
    `${folder}/exports.mjs`,
    `import{$evaluate}from"./main.mjs";
const onCall=(name,found)=>(...args)=>(found??=$evaluate(name))(...args);${lines.join("")}`,
  );
}

/**
 * Rewrites the minified bundle in `folder` by what it uses in a rehearsal. That runs everyday
 * work, with `CLAUDE_NOTE` set once there is nothing left to set up.
 */
export async function deferRareCode(folder: string, rehearse: () => Promise<void>): Promise<void> {
  const code = Deno.readTextFileSync(`${folder}/main.mjs`);
  const [all, exports]: [Statement[], Export[]] = [[], []];
  for (const node of parseAst(code).body) {
    if (node.type === "ExportNamedDeclaration") {
      exports.push(...node.specifiers as readonly Export[]);
    } else all.push(statementOf(node, code));
  }
  moveExports(folder, exports, all);

  const notes = `${folder}/used.txt`;
  writeParts(folder, all, [], {
    // Opened before the guard gives up the right to write there.
    first: `const $notes=Deno.openSync(${JSON.stringify(notes)},{append:true,create:true});`,
    onLoad: `if(Deno.env.get("CLAUDE_NOTE"))$notes.writeSync(new TextEncoder().encode($name+" "));`,
  });
  await rehearse();
  writeParts(folder, all, Deno.readTextFileSync(notes).split(" "));
  Deno.removeSync(notes);
}
