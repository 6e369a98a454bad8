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
}

export interface Post {
  url: URL;
  headers: Record<string, string>;
  body: string;
}

/** One service's webhook contract. */
export interface Webhook {
  /** Whether a URL is plainly this service's. */
  owns(url: URL): boolean;
  /** Throws if the URL lacks something that the service needs. */
  post(alert: Alert, url: URL): Post;
  /** What the body of a refusal says, beyond its status and Retry-After header. */
  readRefusal?(status: number, json: Record<string, unknown>): Partial<Delivery>;
}

export function jsonPost(url: URL, body: object, headers: Record<string, string> = {}): Post {
  return {
    url,
    headers: { "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
  };
}

// The one way in which we reach the network. Deno itself follows HTTPS_PROXY and its kin.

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

/** Gives the answer and the start of its body. What it throws names the cause and never the URL. */
export async function post(
  { url, headers, body }: Post,
  seconds: number = REQUEST_SECONDS,
): Promise<[Response, string]> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      // Following a 301 would turn the POST into a GET, whose 200 delivers nothing.
      redirect: "manual",
      signal: AbortSignal.timeout(Math.ceil(seconds * 1000)),
      ...url.protocol === "https:" ? trusted ??= trust() : {},
    });
    const reader = response.body?.getReader();
    const start = await reader?.read().catch(() => undefined);
    await reader?.cancel().catch(() => {});
    return [response, new TextDecoder().decode(start?.value)];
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
