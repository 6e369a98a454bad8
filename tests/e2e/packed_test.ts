import assert from "node:assert/strict";
import { namesIn, statOf } from "../../lib/base/files.ts";
import { e2e, EXECUTABLE, isPacked } from "../support/sandbox.ts";

function packed(name, body) {
  e2e(name, (box) => {
    delete box.env.XDG_CACHE_HOME;
    return body(box, `${box.home}/.cache/claude-quota-guard`);
  }, { ignore: !isPacked() });
}

packed("first runs that race all work, and leave one runtime", async (box, cache) => {
  const results = await Promise.all(Array.from({ length: 12 }, () => box.call([], { input: "x" })));
  assert.deepEqual(
    new Set(results.map(({ stdout, stderr }) => stdout + stderr)),
    new Set(["OK\n"]),
  );
  assert.equal(namesIn(cache).length, 1);
});

packed("a first run that is killed leaves nothing half unpacked in use", async (box, cache) => {
  for (const delay of [5, 20, 40, 80]) {
    const first = box.spawn([EXECUTABLE, "--version"], { detached: true });
    await new Promise((resolve) => setTimeout(resolve, delay));
    await box.shell(`kill -KILL -${first.pid}`);
    await first.output();
    assert.equal((await box.call()).stdout, "OK\n");
    await box.shell(`rm -rf ${cache}`);
  }
});

packed("a runtime that has lost a file is unpacked again", async (box, cache) => {
  await box.call();
  const runtime = `${cache}/${namesIn(cache)[0]}`;
  Deno.removeSync(`${runtime}/call/main.mjs`);
  assert.equal((await box.call()).stdout, "OK\n");
  assert.ok(statOf(`${runtime}/call/main.mjs`));
});

packed("a runtime with an emptied file is unpacked again", async (box, cache) => {
  await box.call();
  for (const name of ["deno", "call/main.mjs", "call/rare.txt"]) {
    const path = `${cache}/${namesIn(cache)[0]}/${name}`;
    Deno.truncateSync(path);
    assert.equal((await box.call()).stdout, "OK\n", name);
    assert.ok(statOf(path).size > 0, name);
  }
});

packed("with no cache to write to, it runs from the temporary folder", async (box) => {
  box.write(`${box.home}/.cache`, "a file");
  assert.equal((await box.call()).stdout, "OK\n");
});

packed("a project's Node and Deno files change nothing", async (box) => {
  for (const folder of [box.home, box.work]) {
    box.write(`${folder}/package.json`, '{"type": "commonjs", "dependencies": {"x": "1"}}');
    box.write(`${folder}/deno.json`, "not JSON");
  }
  const { stdout, stderr } = await box.call();
  assert.deepEqual([stdout, stderr], ["OK\n", ""]);
});

packed("however the cache's path is spelt, a call runs once", async (box) => {
  await box.shell("mkdir 'a b%20#?日' && ln -s 'a b%20#?日' link");
  const spellings = [`${box.work}/a b%20#?日`, `${box.work}//link/`, "link", "./link/../link"];
  for (const XDG_CACHE_HOME of spellings) {
    const { stdout, stderr } = await box.call([], { env: { XDG_CACHE_HOME } });
    assert.deepEqual([stdout, stderr], ["OK\n", ""], XDG_CACHE_HOME);
  }
  assert.equal(box.calls.length, spellings.length);
});
