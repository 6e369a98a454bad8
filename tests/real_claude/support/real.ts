// The sandbox, with the real claude in place of the scripted one.

import { PINNED_CLAUDE, waysOut } from "../../../scripts/pinned_claude.ts";
import { e2e } from "../../support/sandbox.ts";
import { startApi } from "./api.ts";

if (Deno.build.os === "linux" && waysOut().length > 0) {
  throw new Error("The real claude runs only in a network namespace: use deno task test:claude");
}

export const FAKE_LOGIN = "sk-ant-oat01-not-a-real-login";
export const FAKE_KEY = "sk-ant-api03-not-a-real-key";

export const FORMATS = {
  "text": [],
  "json": ["--output-format", "json"],
  "stream-json": ["--output-format", "stream-json", "--verbose"],
};

function loginFile(box) {
  return `${box.home}/.claude/.credentials.json`;
}

/** Only a subscription's login is told of limits and their resets. */
export function logIn(box) {
  const claudeAiOauth = {
    accessToken: FAKE_LOGIN,
    expiresAt: Date.now() + 86_400_000,
    scopes: ["user:inference", "user:profile"],
    subscriptionType: "max",
  };
  box.write(loginFile(box), JSON.stringify({ claudeAiOauth }), 0o600);
}

export function logOut(box) {
  Deno.removeSync(loginFile(box));
}

export function userSettings(box, settings) {
  box.write(`${box.home}/.claude/settings.json`, JSON.stringify(settings));
}

/** A test that is given a sandbox with a fake login, and the stand-in API that claude talks to. */
export function withClaude(name, body) {
  e2e(name, async (box) => {
    await using api = startApi();
    box.now = Math.floor(Date.now() / 1000);
    Object.assign(box.env, {
      CLAUDE_REAL_BIN: PINNED_CLAUDE,
      ANTHROPIC_BASE_URL: api.origin,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_MAX_RETRIES: "0",
      // With a folder of its own, claude looks for another Keychain entry than the user's.
      CLAUDE_CONFIG_DIR: Deno.build.os === "darwin" ? `${box.home}/.claude` : undefined,
    });
    logIn(box);
    await body(box, api);
  });
}

/** Fails a job that prints $OUTPUT, and gives its next firing, which asks for a diagnosis. */
export async function degrade(box, options) {
  const fire = () => box.job("report", 'echo "$OUTPUT"; exit 4', ["--degrade-after", "1"], options);
  await fire();
  return await fire();
}
