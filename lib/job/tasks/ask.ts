export { ask, ASK_FILE } from "../questions/ask.ts";
export { openQuestions } from "../questions/files.ts";
export { holdQuestion } from "../questions/hold.ts";
