// What the guard promises of money: budgets, the key's caps, and paying only during a limit.

import { KEY_DESCRIPTOR, RUN } from "../../lib/config/variables.ts";
import { hasOpenCircuit } from "../bench/replay/agent/setup.ts";
import type { Process } from "./computer.ts";
import { type Conversation, PATHS, REQUEST_DOLLARS, type World } from "./world.ts";

interface Spending {
  dollars: number;
  /** The part of that which was paid on the key. */
  paid: number;
  conversations: number;
}

interface Request {
  talk: Conversation;
  isPaid: boolean;
}

function spendingOf(requests: Request[]): Spending {
  return {
    dollars: requests.length * REQUEST_DOLLARS,
    paid: requests.filter(({ isPaid }) => isPaid).length * REQUEST_DOLLARS,
    conversations: new Set(requests.map(({ talk }) => talk)).size,
  };
}

export class Money {
  readonly #world: World;
  /** The requests of each firing, with its repeats and restarts, however many runs that makes. */
  readonly #byFiring = new Map<object, Request[]>();
  readonly #all: Request[] = [];
  /** The invocations on the key, the most at one time, and how many were killed. */
  readonly #payers: Process[] = [];
  #mostPayers = 0;
  #killedPayers = 0;
  /** The invocations that have paid for a request with no circuit open. */
  readonly #paidLate = new Set<Process>();

  constructor(world: World) {
    this.#world = world;
  }

  paying(process: Process): void {
    const atWork = this.#payers.filter(({ isDead }) => !isDead);
    const rival = atWork.find(({ env, parent }) =>
      env[RUN] === process.env[RUN] && !parent?.isDead
    );
    if (rival) {
      this.#world.broke("a run pays for one call at a time", `${process.pid} meets ${rival.pid}`);
    }
    this.#payers.push(process);
    this.#mostPayers = Math.max(this.#mostPayers, atWork.length + 1);
    process.parent?.status.then(({ signal }) => signal && this.#killedPayers++);
  }

  requested(process: Process, talk: Conversation, firing: object): void {
    const request = { talk, isPaid: KEY_DESCRIPTOR in process.env };
    const ofFiring = [...this.#byFiring.get(firing) ?? [], request];
    this.#byFiring.set(firing, ofFiring);
    this.#all.push(request);
    // A run that continues a parked one has what is left, though it belongs to a later firing.
    const ofRun = this.#all.filter(({ talk }) => talk.runs.has(process.env[RUN]));
    this.#checkSpending(request, "a firing", spendingOf(ofFiring));
    this.#checkSpending(request, "a run", spendingOf(ofRun));
    if (!request.isPaid) return;
    this.#checkMonth();
    this.#checkLimitLasts(process);
  }

  #checkSpending({ talk: { job }, isPaid }: Request, what: string, spending: Spending): void {
    const { dollars, paid, conversations } = spending;
    const { label, budget = Infinity, overflow = 0 } = job;
    // The request that passes the cap is paid for, and so is the last of a call that was killed.
    if (isPaid && paid >= overflow + (1 + this.#killedPayers) * REQUEST_DOLLARS) {
      this.#world.broke("no cap is passed", `${what} of ${label} paid $${paid} of $${overflow}`);
    }
    if (dollars >= budget + conversations * REQUEST_DOLLARS) {
      this.#world.broke(
        "no budget is passed",
        `${what} of ${label} spent $${dollars} of $${budget}`,
      );
    }
  }

  /** It may be passed by one request for each call that is under way, or was when it was killed. */
  #checkMonth(): void {
    const { paid } = spendingOf(this.#all);
    const cap = this.#world.monthlyCap;
    if (paid < cap + (this.#mostPayers + this.#killedPayers) * REQUEST_DOLLARS) return;
    this.#world.broke("no cap is passed", `the month paid $${paid} of $${cap}`);
  }

  /** A circuit may close between the guard's last look and one request. */
  #checkLimitLasts(process: Process): void {
    const { disk, now } = this.#world.computer;
    // On a full disk the hook cannot leave its file, and nobody can note that a circuit is open.
    if (this.#world.wasUnwritable || hasOpenCircuit(disk.text(PATHS.circuit), now)) return;
    if (this.#paidLate.has(process)) {
      this.#world.broke("money is spent only on purpose", `${process.pid} pays after the limit`);
    }
    this.#paidLate.add(process);
  }
}
