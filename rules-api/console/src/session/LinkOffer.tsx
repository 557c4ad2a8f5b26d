// Anyone can send a link with a token of their own, and would get what is then saved or uploaded.

import { holderOf } from "../api/client";
import { useQuery } from "../api/useQuery";
import { Loaded } from "../ui/Loaded";
import { Brand, useTitle } from "../ui/Page";
import { acceptLink, offered } from "./token";

export function LinkOffer({ bearer }: { bearer: string }) {
  const holder = useQuery([bearer], (signal) => holderOf(bearer, signal));
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <div class="card card-body stack">
        <Brand />
        <h1>Sign in with this link?</h1>
        <Loaded query={holder}>
          {({ name, operator, teams }) => (
            <>
              <p>
                Its token is {operator ? "the operator’s" : `for ${Object.keys(teams).join(", ")}`}.
                Whoever sent it can use what you save or upload.
              </p>
              <button type="button" class="button" onClick={() => acceptLink(bearer)}>
                Sign in as {name}
              </button>
            </>
          )}
        </Loaded>
        <button type="button" class="button primary" onClick={() => offered.set(undefined)}>
          Cancel
        </button>
      </div>
    </main>
  );
}
