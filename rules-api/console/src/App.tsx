import { useEffect } from "preact/hooks";
import { ApiError } from "./api/client";
import { useGet } from "./api/useQuery";
import { useCell } from "./cell";
import { Shell } from "./Shell";
import { CallerContext } from "./session/caller";
import { LinkOffer } from "./session/LinkOffer";
import { SignIn } from "./session/SignIn";
import { endSession, offered, token } from "./session/token";
import { keepsDigits } from "./text/json";
import { Loaded } from "./ui/Loaded";
import { Notice } from "./ui/Notice";

export function App() {
  const [bearer, linked] = [useCell(token), useCell(offered)];
  if (!keepsDigits) {
    return (
      <Notice tone="bad">
        This browser would round large numbers in events and rules. Use Chrome 123, Firefox 135,
        Safari 18.4 or a later one.
      </Notice>
    );
  }
  if (linked) return <LinkOffer bearer={linked} />;
  return bearer ? <Session key={bearer} /> : <SignIn />;
}

function Session() {
  const whoami = useGet("/whoami", {});
  // Such as a token that may only send events.
  const refusal = whoami.error instanceof ApiError && whoami.error.isFinal && whoami.error.message;
  useEffect(() => {
    if (refusal) endSession(refusal);
  }, [refusal]);
  return (
    <Loaded query={whoami}>
      {(caller) => (
        <CallerContext.Provider value={caller}>
          <Shell />
        </CallerContext.Provider>
      )}
    </Loaded>
  );
}
