import assert from "node:assert/strict";
import * as fc from "fast-check";
import { formatDuration, parseDuration } from "../../lib/base/clock.ts";
import { madeOf, property } from "../support/property.ts";

Deno.test("durations are read as people type them", () => {
  const typed = {
    "90": 90,
    "90s": 90,
    " 1.5H ": 5400,
    "1h30m": 5400,
    "2 days": 172800,
    "5 min": 300,
  };
  for (const [text, seconds] of Object.entries(typed)) assert.equal(parseDuration(text), seconds);
});

Deno.test("what is not plainly a duration is refused", () => {
  const texts = ["", "m", "-5m", "1h30", "1,5h", "6x", "1mo", "1e9", "9999d", "5m later"];
  for (const text of [...texts, ".", ".5h", "1.h", "1.2.3s", "1 2h"]) {
    assert.equal(parseDuration(text), undefined, text);
  }
});

property("a duration that we print reads back, to its two units", [fc.nat(3e8)], (seconds) => {
  const lost = seconds - parseDuration(formatDuration(seconds));
  assert.ok(lost >= 0 && lost < (seconds < 3600 ? 1 : seconds < 86400 ? 60 : 3600));
});

property(
  "any text gives a finite duration or none",
  [madeOf("1", "0.5", "h", "m", " ", "-")],
  (text) => {
    const seconds = parseDuration(text);
    assert.ok(seconds === undefined || (seconds >= 0 && Number.isFinite(seconds)));
  },
);
