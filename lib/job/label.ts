// A job's label: what it may be, and the name that its files get.

import { UsageError } from "../base/errors.ts";
import { safeLine } from "../base/redact.ts";
import { fingerprint } from "../base/text.ts";

const LABEL_LENGTH = 128;

export function isLabel(text = ""): boolean {
  const isOneLine = text !== "" && text.trim() === text && !/\p{Cc}/u.test(text);
  return isOneLine && !text.startsWith("-") && text.length <= LABEL_LENGTH;
}

export function requireLabel(text = ""): string {
  if (isLabel(text)) return text;
  if (!text || text.startsWith("-")) {
    throw new UsageError("The job's label is missing: put a name such as nightly-report first");
  }
  throw new UsageError(
    `Cannot use the label "${safeLine(text, 40)}": write one line of at most ${LABEL_LENGTH} ` +
      "characters, with no space at either end",
  );
}

interface Spelling {
  joint: string;
  stem(label: string): string;
}

/** Users have files in both spellings. launchd and systemd allow no `~` in a name. */
const SPELLINGS = {
  state: { joint: "~", stem: (label) => label.replace(/[^\w-]+/g, "_") },
  scheduler: { joint: "__", stem: (label) => label.match(/[a-z0-9]+/gi)?.join("-") ?? "job" },
} satisfies Record<string, Spelling>;

/** A file name for any label. Two labels never share one, even where the disk ignores case. */
export async function fileNameOf(
  label: string,
  where: keyof typeof SPELLINGS,
  reserved?: string,
): Promise<string> {
  const { joint, stem } = SPELLINGS[where];
  const plain = /^[a-z0-9][a-z0-9._-]*$/.test(label) && !label.includes(joint);
  if (plain && label !== reserved) return label;
  return `${stem(label).slice(0, 40)}${joint}${await fingerprint(label)}`;
}
