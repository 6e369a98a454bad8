import type { Alert } from "./alert.ts";

const NEXT = "To see what happened, run: claude-quota-guard status";

/**
 * What to send in turn when a service refuses an alert for what it says. The last has nobody's words
 * but ours, so a service that refuses it too is broken, and the alert must be kept.
 */
export function plainerForms({ title, lines, quote, good }: Alert): Alert[] {
  const leftOut = (what: string): string => `${what} left out, because the service refused it.`;
  return [
    ...quote ? [{ title, good, lines: [...lines, leftOut("The quoted text is")] }] : [],
    { title, good, lines: [leftOut("The rest of this alert is"), NEXT] },
    { title: "alert REFUSED", lines: [leftOut("The text of an alert is"), NEXT] },
  ];
}
