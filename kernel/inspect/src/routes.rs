//! What each path gives.

use std::sync::Arc;

use crate::access::{Access, Need};
use crate::config::Exhibit;
use crate::health::Health;
use crate::http::{Request, Response, Site};
use crate::link::{Link, Unanswered};
use crate::{json, metrics};

const SCRIPT: &str = "text/javascript";
const FILES: [(&str, &str, &str); 8] = [
    ("/", "text/html", include_str!("../web/index.html")),
    ("/style.css", "text/css", include_str!("../web/style.css")),
    ("/main.js", SCRIPT, include_str!("../web/main.js")),
    ("/chart.js", SCRIPT, include_str!("../web/chart.js")),
    ("/format.js", SCRIPT, include_str!("../web/format.js")),
    ("/server.js", SCRIPT, include_str!("../web/server.js")),
    ("/table.js", SCRIPT, include_str!("../web/table.js")),
    ("/views.js", SCRIPT, include_str!("../web/views.js")),
];

pub(crate) struct Routes {
    pub(crate) access: Access,
    pub(crate) link: Link,
    pub(crate) network: Option<Box<dyn Exhibit>>,
    pub(crate) health: Arc<Health>,
}

impl Site for Routes {
    fn answer(&self, request: &Request) -> Response {
        let (path, query) = (request.path(), request.query().unwrap_or_default());
        let (method, need) = match path {
            // Anybody may know these, and load balancers differ in the host and the method that they send.
            "/healthz" => return verdict(self.health.liveness()),
            "/readyz" => return verdict(self.health.readiness()),
            "/command" => ("POST", Need::Control),
            "/data.json" | "/metrics" | "/report.md" => ("GET", Need::Reading),
            _ => ("GET", Need::Nothing),
        };
        if let Err(refusal) = self.access.check(request, need) {
            return refusal;
        }
        if request.method() != method && (method, request.method()) != ("GET", "HEAD") {
            return Response::text(405, &format!("This takes {method}."));
        }
        match path {
            "/command" => self.command(request.body()),
            "/data.json" => {
                if query.split('&').any(|word| word == "timing") {
                    self.link.keep_timing();
                }
                let data = json::render(&self.link.picture(), self.network.as_deref());
                Response::ok("application/json", data)
            }
            "/metrics" => Response::ok(
                "text/plain; version=0.0.4",
                metrics::render(&self.link.picture(), self.network.as_deref()),
            ),
            "/report.md" => match self.link.picture().snapshot {
                Some(snapshot) => Response::ok("text/markdown", snapshot.census.handlers.report()),
                None => Response::text(503, "The kernel is not stepping."),
            },
            _ => match FILES.iter().find(|(name, ..)| *name == path) {
                Some(&(_, content_type, body)) => Response::ok(content_type, body),
                None => Response::text(404, "There is no such page."),
            },
        }
    }

    fn poll(&self) {
        self.link.collect();
    }
}

impl Routes {
    fn command(&self, body: &[u8]) -> Response {
        let line = str::from_utf8(body).map(str::trim).ok();
        let Some(line) = line.filter(|line| !line.contains(|c: char| c.is_control() && c != '\t'))
        else {
            return Response::text(400, "A command is one line of UTF-8.");
        };
        match self.link.run_command(line) {
            Ok(Ok(answer)) => Response::text(200, &answer),
            Ok(Err(error)) => Response::text(422, &error),
            Err(Unanswered::Refused) => Response::text(
                503,
                "The kernel takes no commands now, so this one will not run.",
            ),
            Err(Unanswered::Waiting) => Response::text(
                504,
                "No step has answered yet. The command runs with the next one, if there is one.",
            ),
        }
    }
}

fn verdict(check: Result<(), String>) -> Response {
    check.map_or_else(
        |reason| Response::text(503, &reason),
        |()| Response::text(200, "ok"),
    )
}
