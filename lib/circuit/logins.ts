// Tells a login that has expired from one that only some job cannot use, as when cron cannot read
// the Keychain. The first failure looks the same either way.

import type { AccountState } from "./state.ts";

const MOST_JOBS = 50;

/** The login has been found to fail, by this job's call or by one outside any job. */
export function loginFailed(account: AccountState, job: string | undefined): void {
  const jobs = account.login_failed_for.map(({ job }) => job).filter((other) => other !== job);
  account.login_failed_for = [...jobs, ...job === undefined ? [] : [job]].slice(-MOST_JOBS)
    .map((job) => ({ job, worked_since: false }));
}

/** The login has worked: for this job's call, or for someone else. */
export function loginWorked(account: AccountState, job: string | undefined): void {
  account.login_failed_for = account.login_failed_for.filter((entry) => entry.job !== job)
    .map(({ job }) => ({ job, worked_since: true }));
}

/** Whether the login has worked for others, but not for this job, since it failed for this job. */
export function worksOnlyForOthers(account: AccountState | undefined, job?: string): boolean {
  return account?.login_failed_for.some((entry) => entry.job === job && entry.worked_since) ??
    false;
}
