import { render } from "preact";
import { App } from "./App";
import { returnFromProvider } from "./session/oidc";
import "./styles/index.css";

await returnFromProvider();
render(<App />, document.body);
