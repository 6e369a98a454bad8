import assert from "node:assert/strict";
import { namesIn, statOf } from "../../lib/base/files.ts";
import { e2e, EXECUTABLE, isPacked, until } from "../support/sandbox.ts";

function packed(name, body) {
  e2e(name, (box) => {
    const shared = { XDG_CACHE_HOME: box.env.XDG_CACHE_HOME };
    delete box.env.XDG_CACHE_HOME;
    return body(box, `${box.home}/.cache/claude-quota-guard`, shared);
  }, { ignore: !isPacked() });
}

/** Copies the runtime that the other tests share, without Deno's caches. Unpacking is slower. */
async function alreadyUnpacked(box, cache, shared) {
  const { code, stdout, stderr } = await box.shell(
    `set -e; "$GUARD" --version > /dev/null
    hash=$(head -n 100 "$GUARD" | LC_ALL=C sed -n 's|^CLAUDE_GUARD_RUNTIME=.*/||p')
    mkdir -p ${cache}/$hash; cd "$XDG_CACHE_HOME/claude-quota-guard/$hash"
    for file in *; do [ -d "$file" ] || cp -p "$file" ${cache}/$hash; done
    printf %s ${cache}/$hash`,
    { env: shared },
  );
  assert.equal(code, 0, stderr);
  return stdout;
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

packed("a runtime that has lost a file is unpacked again", async (box, cache, shared) => {
  const runtime = await alreadyUnpacked(box, cache, shared);
  Deno.removeSync(`${runtime}/main.mjs`);
  assert.equal((await box.call()).stdout, "OK\n");
  assert.ok(statOf(`${runtime}/main.mjs`));
});

packed(
  "a runtime with an emptied or cut-short file is unpacked again",
  async (box, cache, shared) => {
    const runtime = await alreadyUnpacked(box, cache, shared);
    const modules = namesIn(runtime).filter((name) => name.endsWith(".mjs"));
    for (
      const [name, length] of [["deno", 1000], ["main.mjs", 0], ...modules.map((m) => [m, 1000])]
    ) {
      const { size } = statOf(`${runtime}/${name}`);
      Deno.truncateSync(`${runtime}/${name}`, length);
      assert.equal((await box.call()).stdout, "OK\n", name);
      assert.equal(statOf(`${runtime}/${name}`).size, size, name);
    }
  },
);

packed("Deno's own damaged caches change nothing", async (box, cache) => {
  await box.call();
  await box.shell(`for file in ${cache}/*/cache/*_v2; do echo cut > "$file"; done`);
  const { stdout, stderr } = await box.call();
  assert.deepEqual([stdout, stderr], ["OK\n", ""]);
});

packed("a waiting job with a task list outlives its cache", async (box, cache, shared) => {
  await alreadyUnpacked(box, cache, shared);
  box.now = undefined;
  box.write("tasks.md", "- [ ] One\n");
  await box.run(["--open", "3600", "maintenance"]);
  const args = ["--job", "list", "--catch-up", "--tasks", "tasks.md", "--", "true"];
  const job = box.start(args);
  await until(async () => /list.*waiting|waiting.*list/is.test((await box.run(["status"])).stdout));
  await box.shell(`rm -rf ${cache}`);
  await box.run(["--reset"], { env: shared });
  const { code, stderr } = await job.done;
  assert.deepEqual([code, box.read("tasks.md")], [0, "- [x] One\n"], stderr);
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
