// A secret that must pass through an environment which others print. The variable holds it under a
// one-time pad and a private file holds the pad, so neither shows anything by itself.

import { attempt } from "./errors.ts";
import { readText, replaceFile } from "./files.ts";

const SEALED = /^sealed:([0-9a-f]+):(.+)$/s;

function withPad(bytes: Uint8Array, pad: Uint8Array): Uint8Array {
  return bytes.map((byte, index) => byte ^ pad[index]);
}

/** Undefined if the pad cannot be written. Sealing again with the same file voids the last seal. */
export function seal(secret: string, padFile: string): string | undefined {
  if (SEALED.test(secret)) return secret;
  return attempt(() => {
    const bytes = new TextEncoder().encode(secret);
    const pad = crypto.getRandomValues(new Uint8Array(bytes.length));
    replaceFile(padFile, pad.toHex());
    return `sealed:${withPad(bytes, pad).toHex()}:${padFile}`;
  });
}

/** Text that is not sealed comes back as it is. Undefined if its pad has gone. */
export function unseal(text: string): string | undefined {
  const [, hex, padFile] = SEALED.exec(text) ?? [];
  if (hex === undefined) return text;
  const pad = readText(padFile);
  if (pad?.length !== hex.length) return undefined;
  return new TextDecoder().decode(withPad(Uint8Array.fromHex(hex), Uint8Array.fromHex(pad)));
}
