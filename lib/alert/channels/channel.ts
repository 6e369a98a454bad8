import type { Alert } from "../alert.ts";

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
