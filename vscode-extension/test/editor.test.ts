// A user's session with the packaged extension. The tests share one editor, so their order counts:
// the first trusts the folder, and the last change its target and stop its server.

import "./editor/trust";
import "./editor/findings";
import "./editor/mapping";
import "./editor/previews";
import "./editor/launchView";
import "./editor/verifying";
import "./editor/typing";
import "./editor/tracing";
import "./editor/status";
