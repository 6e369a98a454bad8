// A real ntfy server on loopback. `.ci/install-tools` unpacks it.

import assert from "node:assert/strict";
import { statOf } from "../../lib/base/files.ts";
import { ROOT } from "../../scripts/run.ts";
import { onlyIf } from "../schedule/tools.ts";
import { until } from "./sandbox.ts";

const NTFY = `${ROOT}/.cache/ntfy/usr/bin/ntfy`;
/** On 127.0.0.1, another test's server could take the free port before ntfy does. */
const HOST = "127.0.0.2";

export const NEEDS_NTFY = onlyIf(statOf(NTFY) !== undefined);

/** Starts a server and has the sandbox alert to it. One that is `guarded` lets only `me` in. */
export async function startNtfy(box, { guarded = false } = {}) {
  const listener = Deno.listen({ hostname: HOST, port: 0 });
  const address = `${HOST}:${listener.addr.port}`;
  listener.close();
  const env = {
    NTFY_CONFIG_FILE: box.write(`${box.root}/ntfy.yml`, ""),
    NTFY_VISITOR_REQUEST_LIMIT_EXEMPT_HOSTS: "127.0.0.1",
    ...guarded && { NTFY_AUTH_FILE: `${box.root}/ntfy.db`, NTFY_AUTH_DEFAULT_ACCESS: "deny-all" },
    NTFY_PASSWORD: "the-password",
  };
  box.spawn([NTFY, "serve", "--listen-http", address], { env, stdout: "null", stderr: "null" });
  const origin = `http://${address}`;
  await until(() => fetch(`${origin}/v1/health`).then((answer) => answer.json(), () => false));

  const server = {
    origin,
    /** Runs one of ntfy's own commands, as the server's admin. */
    async admin(...args) {
      const { code, stderr } = await box.launch([NTFY, ...args], { env }).done;
      assert.equal(code, 0, stderr);
    },
    /** What a phone that is subscribed to the alerts has received. */
    async messages() {
      const headers = guarded ? { Authorization: `Basic ${btoa("me:the-password")}` } : {};
      const text = await (await fetch(`${origin}/alerts/json?poll=1`, { headers })).text();
      return text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
    },
    /** Does what a phone does at a press of one of a message's buttons. Gives the status. */
    async press({ actions }, wanted) {
      const { url, body, headers, method = "POST" } = actions.find(({ label }) => label === wanted);
      const response = await fetch(url, { method, headers, body });
      await response.text();
      return response.status;
    },
  };
  if (guarded) {
    await server.admin("user", "add", "me");
    await server.admin("access", "me", "alerts", "read-write");
  }
  box.env.CLAUDE_GUARD_WEBHOOK_URL = `http://${guarded ? "me:the-password@" : ""}${address}/alerts`;
  box.env.CLAUDE_GUARD_WEBHOOK_KIND = "ntfy";
  return server;
}
