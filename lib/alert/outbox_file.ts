import { attempt } from "../system/errors.ts";
import type { Settings } from "../system/settings.ts";

export function outboxPath({ dataDir }: Settings): string {
  return `${dataDir}/outbox.json`;
}

/** The look that every invocation takes, with none of the code that sends alerts loaded. */
export function isOutboxEmpty(settings: Settings): boolean {
  const text = attempt(() => Deno.readTextFileSync(outboxPath(settings)));
  return text === undefined || attempt(() => JSON.parse(text).waiting.length) === 0;
}
