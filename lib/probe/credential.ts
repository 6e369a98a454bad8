import { accountName } from "../circuit/file.ts";
import { type Circuit, EVERY_ACCOUNT, type State } from "../circuit/state.ts";
import { type Account, storedLogin } from "../claude/account.ts";

/** The account to probe a circuit with, if this process has its credential. */
export function credentialFor(state: State, circuit: Circuit, own: Account): Account | undefined {
  const { account: id } = circuit;
  if (id === own.id || id === EVERY_ACCOUNT) return own;
  return storedLogin(id, accountName(state, id), state.accounts[id]?.config_dir);
}
