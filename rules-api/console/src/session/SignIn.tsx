import { useState } from "preact/hooks";
import { useAction } from "../api/useAction";
import { useGet } from "../api/useQuery";
import { useCell } from "../cell";
import { Form } from "../forms/Form";
import { TextField } from "../forms/fields";
import { Failure, Notice } from "../ui/Notice";
import { Brand, useTitle } from "../ui/Page";
import { goToProvider } from "./oidc";
import { refusal, startSession } from "./token";

export function SignIn() {
  const [text, setText] = useState("");
  const reason = useCell(refusal);
  const methods = useGet("/sign-in", {});
  const provider = methods.data?.provider;
  const singleSignOn = useAction(async () => provider && goToProvider(provider));
  useTitle("Sign in");
  return (
    <main class="sign-in">
      <div class="card card-body stack">
        <Brand />
        <h1>Sign in</h1>
        {reason && <Notice tone="bad">{reason}</Notice>}
        <Failure error={singleSignOn.error ?? methods.error} />
        {provider && (
          <button type="button" class="button primary" onClick={singleSignOn.run}>
            Continue with single sign-on
          </button>
        )}
        <Form onSubmit={() => startSession(text.trim())}>
          <TextField
            label="Token"
            hint="The operator makes one with `databus token create`."
            type="password"
            required
            value={text}
            onChange={setText}
          />
          <button type="submit" class={provider ? "button" : "button primary"}>
            Sign in
          </button>
        </Form>
      </div>
    </main>
  );
}
