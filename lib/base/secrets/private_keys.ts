// Private keys: the one kind of secret that runs over many lines, each of which may have a prefix.

import type { Span } from "./meaning.ts";

/** No secret is taken to be longer. An RSA key of 16,384 bits has 12,600 characters. */
export const LONGEST_SECRET = 32 * 1024;

/** The armour of PEM, OpenSSH, SSH2 and PGP keys, and PuTTY's. A form writes a space as `+`. */
const MARKER =
  /(?:-{4,5} ?)?(?:(?<begin>BEGIN)|END)[ +][A-Z\d +]{0,30}(?:PRIVATE|SECRET)[ +]KEY(?:[ +]BLOCK)?(?: ?-{4,5})?|(?<putty>Private-Lines:)|Private-MAC: \w*/g;

/** A full line of a key, or a shorter one that stands alone but for a diff's or a listing's marks. */
const KEY_LINE = /[A-Za-z\d+/=]{40,}|(?<=[\r\n][^A-Za-z\r\n]{0,16})[A-Za-z\d+/=]+(?=[\r\n"]|$)/g;
/** Room for an encrypted key's headers, or for a logger's prefix. */
const LONGEST_GAP = 240;

interface Marker {
  opens: boolean;
  span: Span;
}

function markersIn(text: string): Marker[] {
  if (!["PRIVATE", "SECRET", "Private-"].some((clue) => text.includes(clue))) return [];
  return Array.from(text.matchAll(MARKER), ({ 0: marker, index, groups }) => ({
    opens: Boolean(groups!.begin ?? groups!.putty),
    span: [index, index + marker.length],
  }));
}

function keyLines(text: string, [start, end]: Span): Span[] {
  return Array.from(
    text.slice(start, end).matchAll(KEY_LINE),
    ({ 0: line, index }) => [start + index, start + index + line.length],
  );
}

/** A marker with the lines that follow on from it, for a key whose other end was not printed. */
function adjoining(text: string, marker: Span, lines: Span[]): Span[] {
  const spans: Span[] = [[...marker]];
  for (const line of lines) {
    const last = spans.at(-1)!;
    const gap = text.slice(Math.min(last[1], line[1]), Math.max(last[0], line[0]));
    if (gap.length > LONGEST_GAP) break;
    if (/[A-Za-z"]/.test(gap)) spans.push(line);
    else spans[spans.length - 1] = [Math.min(last[0], line[0]), Math.max(last[1], line[1])];
  }
  return spans;
}

/** Where `text` holds a private key, or the start or end of one. */
export function* privateKeys(text: string): Generator<Span> {
  const markers = markersIn(text);
  for (let i = 0; i < markers.length; i++) {
    const [{ opens, span }, next] = [markers[i], markers[i + 1]];
    const [start, end] = span;
    if (!opens) {
      const from = Math.max(markers[i - 1]?.span[1] ?? 0, start - LONGEST_SECRET);
      yield* adjoining(text, span, keyLines(text, [from, start]).reverse());
    } else if (next && !next.opens && next.span[1] - start <= LONGEST_SECRET) {
      yield [start, markers[++i].span[1]];
    } else {
      const to = Math.min(next?.span[0] ?? text.length, end + LONGEST_SECRET);
      yield* adjoining(text, span, keyLines(text, [end, to]));
    }
  }
}

/** The marker of a key that has begun in `text`, and whose end may be still to come. */
export function unfinishedKey(text: string): Span | undefined {
  const last = markersIn(text).at(-1);
  return last?.opens && text.length - last.span[0] < LONGEST_SECRET ? last.span : undefined;
}
