// What each service's file must provide, and the one way in which we reach the network.

import type { Alert } from "./alert.ts";
import { restoreVariable } from "../process/inherited.ts";
import { attempt, messageOf } from "../base/errors.ts";

/** How one attempt to deliver ended. */
export interface Delivery {
  channel: string;
  /** Why it failed. Absent if it was delivered. */
  failure?: string;
  /** The seconds that the service asked us to wait. */
  retryAfter?: number;
  /** The service says that this webhook no longer exists, and must not be tried again. */
  gone?: boolean;
  /** Whether it failed for what the alert says, so that a plainer one might pass. */
  forContent?: "likely" | "possible";
  /** Set if it was delivered in part: how the whole alert was refused. */
  shortenedAfter?: string;
  /** The id by which a typed reply names the message. */
  message?: string;
}

export interface Post {
  url: URL;
  headers: Record<string, string>;
  /** Without one, it is a GET. */
  body?: string;
  /** How many bytes of the answer to read, if more than its start. */
  most?: number;
}

/** One service's webhook contract. */
export interface Webhook {
  /** Whether a URL is plainly this service's. */
  owns(url: URL): boolean;
  /** Throws if the URL lacks something that the service needs. */
  post(alert: Alert, url: URL): Post | Promise<Post>;
  /** What the body of a refusal says, beyond its status and Retry-After header. */
  readRefusal?(status: number, json: Record<string, unknown>): Partial<Delivery>;
  /** If a refusal says that the chat has moved: its new URL, and what the person must change. */
  movedTo?(url: URL, json: Record<string, unknown>): { url: URL; advice: string } | undefined;
  wayBack?: WayBack;
}

/** A press, or text that was typed in reply to a message. */
export type Reply = { token: string } | { to: string; text: string };

/** Why replies cannot be relied on. */
export interface ReplyTrouble {
  problem: string;
  fix: string;
  /** It may pass by itself. */
  passes?: boolean;
  /** Reading would take what is another program's, so only `test-alert` tries again. */
  stops?: boolean;
}

/** What a service is given to read replies with. */
export interface Inbox {
  cursor?: string;
  /** Who may answer in a group. */
  people?: string[];
  isTest: boolean;
  timeLeft(): number;
  isOurs(token: string): boolean;
  /** Stores replies, and how far they have been read. Throws if it cannot. */
  keep(replies: Reply[], cursor?: string): void;
}

/** How replies come back from a service. */
export interface WayBack {
  /** For how long it keeps one. */
  keptSeconds: number;
  /** A sentence that `install` says before it offers them. */
  whoCanPress: string;
  /** What a person must know for a press to count. */
  howToPress?: string;
  checkSettings?(url: URL, people?: string[]): ReplyTrouble | undefined;
  /** Finds out whether the service would refuse a press. */
  checkPress?(url: URL): Promise<ReplyTrouble | undefined>;
  /** Finds the message's id in the answer to a post. */
  messageIn?(json: Record<string, unknown>): string | undefined;
  read(url: URL, inbox: Inbox): Promise<ReplyTrouble | undefined>;
}

/** The most that is read of one answer with replies in it. */
export const REPLY_BYTES = 4 * 1024 * 1024;

/** Any text as an object, which is empty unless the text is JSON. */
// deno-lint-ignore no-explicit-any
export function objectIn(text: string): Record<string, any> {
  return Object(attempt(() => JSON.parse(text)));
}

export function jsonPost(url: URL, body: object, headers: Record<string, string> = {}): Post {
  return {
    url,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
  };
}

/** The longest that one request or one run of the notify script may take. */
export const REQUEST_SECONDS = 10;

const CA_STORE = "DENO_TLS_CA_STORE";

/**
 * Trusts the system's certificates, beside Deno's own and NODE_EXTRA_CA_CERTS. Deno reads the
 * variable as it makes its first client, so no child ever sees it.
 */
function trust(): { client?: Deno.HttpClient } {
  const given = Deno.env.get(CA_STORE);
  Deno.env.set(CA_STORE, "mozilla,system");
  // A system store that cannot be read leaves the others in use.
  const client = attempt(() => Deno.createHttpClient({}));
  restoreVariable(CA_STORE, given);
  return { client };
}

let trusted: ReturnType<typeof trust> | undefined;

/** Reads until `most` bytes have come, or the body ends or breaks off. */
async function startOf({ body }: Response, most: number): Promise<string> {
  const [reader, decoder] = [body?.getReader(), new TextDecoder()];
  let text = "";
  for (let bytes = 0; bytes < most;) {
    const chunk = (await reader?.read().catch(() => undefined))?.value;
    if (!chunk) break;
    bytes += chunk.length;
    text += decoder.decode(chunk, { stream: true });
  }
  await reader?.cancel().catch(() => {});
  return text;
}

/**
 * Gives the answer and the start of its body. What it throws names the cause and never the URL.
 * Deno itself follows HTTPS_PROXY and its kin.
 */
export async function post(
  { url, headers, body, most = 1 }: Post,
  seconds: number = REQUEST_SECONDS,
): Promise<[Response, string]> {
  try {
    const response = await fetch(url, {
      method: body === undefined ? "GET" : "POST",
      headers,
      body,
      // Following a 301 would turn the POST into a GET, whose 200 delivers nothing.
      redirect: "manual",
      signal: AbortSignal.timeout(Math.ceil(seconds * 1000)),
      ...url.protocol === "https:" ? trusted ??= trust() : {},
    });
    return [response, await startOf(response, most)];
  } catch (error) {
    if ((error as Error).name === "TimeoutError") {
      throw new Error(`no answer in ${Math.ceil(seconds)} s`);
    }
    const cause = messageOf((error as Error).cause ?? error).replace(/https?:\/\/\S+/g, "");
    const untrusted = "its certificate is not trusted: add the issuer's to the system's store, " +
      "or name it in NODE_EXTRA_CA_CERTS";
    throw new Error(cause.includes("UnknownIssuer") ? untrusted : cause.split(": ").at(-1));
  }
}
