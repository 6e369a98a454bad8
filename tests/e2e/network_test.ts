// Behind a company's proxy and certificate authority, here both on loopback.

import assert from "node:assert/strict";
import { fakeCrontab } from "../schedule/fakes.ts";
import { assertHas, e2e } from "../support/sandbox.ts";

const CERTIFICATES = `set -e
printf '[req]\\ndistinguished_name=n\\n[n]\\n[ca]\\nbasicConstraints=critical,CA:TRUE\\n' > ca.cnf
echo subjectAltName=IP:127.0.0.1 > server.cnf
new() { name=$1; shift; openssl req -config ca.cnf -newkey rsa:2048 -nodes -subj /CN=$name -keyout $name.key "$@"; }
new ca -x509 -sha256 -extensions ca -out ca.pem
new server -out server.csr
openssl x509 -req -sha256 -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile server.cnf -out server.pem`;

/** Their keys take long to make, so the first test makes them for all. */
let certificates;

async function makeCertificates(box) {
  assert.equal((await box.shell(CERTIFICATES)).code, 0);
  return {
    ca: box.read("ca.pem"),
    tls: { cert: box.read("server.pem"), key: box.read("server.key") },
  };
}

/** Serves the webhook and the heartbeat over TLS, and keeps the path of each request. */
async function privateService(box) {
  const { ca, tls } = certificates ??= await makeCertificates(box);
  box.write("ca.pem", ca);
  const paths = [];
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {}, ...tls },
    (request) => {
      paths.push(new URL(request.url).pathname);
      return new Response("OK");
    },
  );
  const origin = `https://127.0.0.1:${server.addr.port}`;
  box.write(box.configFile, `webhook_url="${origin}/hook"\nheartbeat_url="${origin}/ping"`, 0o600);
  delete box.env.CLAUDE_GUARD_WEBHOOK_URL;
  return { paths, port: server.addr.port, [Symbol.asyncDispose]: () => server.shutdown() };
}

/** A proxy that tunnels to one loopback port, and counts its tunnels. */
function proxyTo(port) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const url = `http://127.0.0.1:${listener.addr.port}`;
  const proxy = { url, tunnels: 0, [Symbol.dispose]: () => listener.close() };
  (async () => {
    for await (const client of listener) {
      await client.read(new Uint8Array(4096));
      const server = await Deno.connect({ hostname: "127.0.0.1", port });
      proxy.tunnels++;
      await client.write(new TextEncoder().encode("HTTP/1.1 200 OK\r\n\r\n"));
      client.readable.pipeTo(server.writable).catch(() => {});
      server.readable.pipeTo(client.writable).catch(() => {});
    }
  })();
  return proxy;
}

/** Schedules a job from a shell with `env`, and fires it as cron would. */
async function scheduleAndFire(box, env, code) {
  const crontab = fakeCrontab(box);
  const flags = ["--scheduler", "cron", "--every", "1h", "--yes"];
  const scheduled = await box.run(["schedule", "j", ...flags, "--", "sh", "-c", code], { env });
  assert.equal(scheduled.code, 0, scheduled.stderr);
  const line = crontab.text().split("\n").find((line) => line.startsWith("0 "));
  await box.shell(line.split(" ").slice(5).join(" "));
  return scheduled.stdout + scheduled.stderr;
}

e2e("an unknown issuer is refused, with the fix", async (box) => {
  await using service = await privateService(box);
  assertHas((await box.run(["test-alert"])).stdout, "FAILED", "NODE_EXTRA_CA_CERTS");
  assert.deepEqual(service.paths, []);
});

// On Linux, SSL_CERT_FILE stands for the system's store. On macOS that is the Keychain.
for (const name of ["NODE_EXTRA_CA_CERTS", ...Deno.build.os === "linux" ? ["SSL_CERT_FILE"] : []]) {
  e2e(`the webhook and the heartbeat trust ${name}, and children see no change`, async (box) => {
    await using service = await privateService(box);
    box.env[name] = box.path("ca.pem");
    box.script(`${box.home}/.discord/notify.sh`, `env >> ${box.path("seen")}; exit 1`);
    await box.run(["tick"]);
    await box.run(["ask", "Why?"], { env: { [name]: undefined } });
    await box.run(["test-alert"]);
    assert.deepEqual(service.paths, ["/ping", "/hook", "/hook"]);
    assert.doesNotMatch(box.read("seen"), /DENO_TLS_CA_STORE/);
  });
}

e2e("a system store that cannot be read stops no alert", async (box) => {
  await using _service = await privateService(box);
  const env = { NODE_EXTRA_CA_CERTS: box.path("ca.pem"), SSL_CERT_FILE: box.path("gone.pem") };
  assert.equal((await box.run(["test-alert"], { env })).code, 0);
});

for (const name of ["HTTPS_PROXY", "https_proxy"]) {
  e2e(`a scheduled job's alert leaves by the shell's ${name} and certificates`, async (box) => {
    await using service = await privateService(box);
    using proxy = proxyTo(service.port);
    await scheduleAndFire(box, { [name]: proxy.url, NODE_EXTRA_CA_CERTS: "ca.pem" }, "false");
    assert.deepEqual([service.paths, proxy.tunnels], [["/hook"], 1]);
  });
}

e2e("a scheduled job keeps what is no secret, and the rest is named", async (box) => {
  const carried = {
    ANTHROPIC_MODEL: "opus[1m]",
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "small",
    CLAUDE_CODE_MAX_OUTPUT_TOKENS: "8000",
    CLAUDE_SECURESTORAGE_CONFIG_DIR: "",
    no_proxy: "127.0.0.1, *.internal",
    SSL_CERT_FILE: box.path("ca.pem"),
  };
  const secret = {
    HTTPS_PROXY: box.webhook.origin.replace("//", "//me:hunter2@"),
    ANTHROPIC_CUSTOM_HEADERS: "X-Key: hunter2",
    CLAUDE_CODE_CLIENT_KEY_PASSPHRASE: "hunter2",
  };
  const said = await scheduleAndFire(box, { ...carried, ...secret }, "env > seen");
  assertHas(box.read("seen"), ...Object.entries(carried).map((pair) => `${pair.join("=")}\n`));
  assertHas(said, ...Object.keys(secret).map((name) => `will not see ${name}`));
  assert.doesNotMatch(said + box.everythingIn(box.root), /hunter2/);
  const env = { HTTPS_PROXY: secret.HTTPS_PROXY };
  assertHas((await box.run(["test-alert"], { env })).stderr, "will not see HTTPS_PROXY");
});
