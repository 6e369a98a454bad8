import assert from "node:assert/strict";
import { deferRareCode } from "../../scripts/rare_code.ts";
import { e2e } from "../support/sandbox.ts";

// In the form that the minifier gives: short names, and the exports last.
const MAIN = [
  'function a(){return"everyday"}',
  'var b=["first"];',
  "var c=class{size(){return b.length}};",
  "var d=class extends c{};",
  "function e(t){b.push(t);return b}",
  "var f=5;",
  "function g(){f=7;return f++ + f}",
  'var h=(console.log("made"),1);',
  'function Map(){return"oürs"}',
  'var j="é";',
  "var i={",
  "named:()=>[Map(),j],",
  "everyday:()=>a(),",
  'tables:()=>[e("second"),new d().size(),new d instanceof c],',
  "assigned:()=>g(),",
  "once:()=>h+h,",
  "globals:()=>[typeof zz,typeof window,typeof addEventListener,globalThis instanceof EventTarget],",
  'chunk:async()=>[(await import("./chunk.mjs")).default,b.length],',
  'deleted:()=>(Deno.removeSync("rare.txt"),g())};',
  "Promise.resolve(i[Deno.args[0]]()).then(t=>console.log(JSON.stringify(t)));",
  "export{e as a,b,c as C};",
].join("");
const CHUNK =
  'import{a as t,b as e,C as n}from"./main.mjs";export default[t("x")===e,new n().size()]';

async function deferred(box) {
  const folder = box.path("bundle");
  box.write(`${folder}/main.mjs`, MAIN);
  box.write(`${folder}/chunk.mjs`, CHUNK);
  async function run(work, env = {}) {
    const { stdout, stderr } = await new Deno.Command(Deno.execPath(), {
      args: ["run", "-A", "--no-config", "main.mjs", work],
      cwd: folder,
      env: { DENO_DIR: box.path("deno"), DENO_NO_UPDATE_CHECK: "1", ...env },
    }).output();
    return new TextDecoder().decode(stdout) + new TextDecoder().decode(stderr);
  }
  await deferRareCode(folder, () => run("everyday", { CLAUDE_NOTE: "1" }));
  return { folder, run };
}

e2e("the first file keeps what the rehearsal used, and nothing else", async (box) => {
  const { folder, run } = await deferred(box);
  const main = box.read(`${folder}/main.mjs`);
  const kept = ["function a(", "var i=", "function e(", "var b=", "var c="].map((definition) =>
    main.includes(definition)
  );
  assert.deepEqual(kept, [true, true, false, false, false]);
  assert.equal(await run("everyday"), '"everyday"\n');
});

for (
  const [work, behaviour, printed] of [
    ["tables", "shares its tables and classes", '[["first","second"],2,true]'],
    ["assigned", "can assign a variable before it reads it", "15"],
    ["once", "makes each value once", "made\n2"],
    ["globals", "leaves other globals as they are", '["undefined","undefined","function",true]'],
    ["named", "may have a global's name, and any text", '["oürs","é"]'],
    ["chunk", "is the same code for a module that imports it", "[[true,2],2]"],
    ["deleted", "loads after its file has been deleted", "15"],
  ]
) {
  e2e(`code that was not rehearsed ${behaviour}`, async (box) => {
    const { run } = await deferred(box);
    assert.equal(await run(work), `${printed}\n`);
  });
}

e2e("a file of code that is cut short is named, and none of it is run", async (box) => {
  const { folder, run } = await deferred(box);
  Deno.truncateSync(`${folder}/rare.txt`, box.read(`${folder}/rare.txt`).length - 4);
  assert.match(await run("assigned"), /Error: The unpacked copy is damaged: delete \S+\/bundle\n/);
});
