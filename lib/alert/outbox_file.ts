import { attempt } from "../base/errors.ts";
import type { Settings } from "../config/settings.ts";

export function outboxPath({ paths }: Settings): string {
  return paths.outbox;
}

/** The look that every invocation takes, with none of the code that sends alerts loaded. */
export function isOutboxEmpty(settings: Settings): boolean {
  const text = attempt(() => Deno.readTextFileSync(outboxPath(settings)));
  return text === undefined || attempt(() => JSON.parse(text).waiting.length) === 0;
}
