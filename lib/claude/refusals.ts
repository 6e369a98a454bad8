// Refusals by the API whose words we do not know. Gateways and providers write their own, in any
// language, so only a probe can tell whether one stops the account or just the request.

/** What the CLI puts before the server's own text. */
const LEAD_IN =
  /^[⎿●⏺\s]*API Error(: | \()(Request rejected \(429\)( · )?|Server is temporarily limiting requests[^·]*(· )?|4\d\d\b ?)/i;

/** Server texts that are known to be about a passing throttle, or about the request itself. */
const PLACED =
  /^$|^Rate limit(ed| reached)\.?$|would exceed [\w' ]{0,30}rate limit|per.min|Too many tokens, |temporary capacity|not_found_error|(invalid|unknown|unsupported) model|model.{0,80}(not found|not exist|is invalid)|(prompt|input) is too long|required for (1M|long) /i;

/** Whether a line is a refusal with a status of 4xx, in words that we cannot place. */
export function isUnplacedRefusal(line: string): boolean {
  return LEAD_IN.test(line) && !PLACED.test(line.replace(LEAD_IN, ""));
}

/** Whether a line that no wording knows is nevertheless in the form of the CLI's API errors. */
export function looksLikeApiError(line: string): boolean {
  return /^API Error\b| [·∙] /.test(line);
}

/** Whether two refusals are the same, but for their amounts, times and request ids. */
export function isSameRefusal(one: string, other: string): boolean {
  const words = (line: string): string =>
    line.replace(/[\w-]+/g, (word) => /\d|^req_/.test(word) ? "" : word).replace(/\P{L}/gu, "")
      .slice(0, 200);
  return words(one) === words(other);
}
