// The jobs of the synthetic history.

export interface SampleJob {
  label: string;
  /** The hours between its firings, the hour of the first, and how long a run works. */
  every: number;
  first: number;
  minutes: number;
  cost: number;
  words: string;
  /** The subjects that its runs commit, in turn. */
  commits?: string[];
  /** It waits for an outage to end, where the others are skipped. */
  waits?: boolean;
  /** Its calls name this model, whose limit is reached a day before the end. */
  model?: string;
  /** It polls, and only one run in so many finds work. */
  worksOneIn?: number;
  /** Why some of its runs fail, by how many runs come after each. */
  failures?: Record<number, string>;
  asks?: string;
}

export const SAMPLE_JOBS: SampleJob[] = [{
  label: "backlog",
  every: 12,
  first: 9,
  minutes: 150,
  cost: 2.1,
  waits: true,
  words:
    "Three tasks are ticked, and eleven are left.\n\n- The export now streams its rows, so the large accounts no longer time out.\n- Refunds check their currency.",
  commits: [
    "Stream the CSV export",
    "Retry a webhook that times out",
    "Index orders by customer",
    "Drop the unused sessions table",
    "Validate the currency of a refund",
  ],
}, {
  label: "db",
  every: 24,
  first: 5,
  minutes: 35,
  cost: 0.45,
  words:
    "The slow query is fixed. Nothing has read orders_old for 90 days, so I have asked whether to drop it.",
  asks: "Drop the old orders table?",
}, {
  label: "deps",
  every: 24,
  first: 22,
  minutes: 50,
  cost: 0.8,
  failures: { 0: "exit 1" },
  words: "Vite 9 breaks two snapshot tests, so I have left the upgrade uncommitted.",
  commits: ["Upgrade zod", "Upgrade the AWS clients", "Upgrade TypeScript"],
}, {
  label: "inbox",
  every: 2,
  first: 0,
  minutes: 6,
  cost: 0.06,
  words: "Nothing new needs a reply.",
}, {
  label: "nightly-tests",
  every: 24,
  first: 1,
  minutes: 140,
  cost: 2.6,
  waits: true,
  words:
    "All 1,204 tests pass. The flaky checkout test waited on a timer, and now waits on the event.",
  commits: [
    "Wait for the event in the checkout test",
    "Cover partial refunds",
    "Test the empty cart",
  ],
}, {
  label: "release-notes",
  every: 24,
  first: 23,
  minutes: 10,
  cost: 0.2,
  failures: { 4: "claude reached its max turns", 3: "timed out after 30m" },
  words: "The notes for 4.2 are drafted.",
}, {
  label: "reviews",
  every: 1,
  first: 0.5,
  minutes: 12,
  cost: 0.5,
  worksOneIn: 19,
  words: "Pull request 412 looks right, but its migration has no way back.",
}, {
  label: "triage",
  every: 6,
  first: 2.4,
  minutes: 25,
  cost: 0.3,
  model: "opus",
  words: "I labelled nine issues, and closed two as duplicates.",
}];
