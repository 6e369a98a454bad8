// How far a conversation has come, over all the times that claude was started for it.

import { conversationShape } from "../history/append.ts";
import * as is from "../store/shape.ts";

export const progressShape = is.object({
  conversation: conversationShape,
  transcript: is.string,
  /** What counts towards --max-turns and --max-budget-usd. */
  turns: is.number,
  cost: is.number,
  /** What its skills have set. */
  grants: is.optional(
    is.object({
      tools: is.array(is.string),
      denied: is.optional(is.array(is.string)),
      model: is.optional(is.string),
    }),
  ),
  /** When it was last cut short. */
  at: is.number,
  /** With --repo, the repository as it was then. */
  repo_mark: is.optional(is.string),
});

export type Progress = ReturnType<typeof progressShape>;
