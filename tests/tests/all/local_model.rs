//! A real model, through a subagent and a teammate, on both of its APIs. Opt-in: start
//! `scripts/local-model.sh PORT`, then run `LOCAL_MODEL_PORT=PORT scripts/test.sh -- --ignored
//! real_model`.

use crate::prelude::*;

#[test]
#[ignore = "needs scripts/local-model.sh"]
fn a_real_model_does_a_regression_as_a_subagent_and_as_a_teammate() {
    let url = format!(
        "http://127.0.0.1:{}",
        std::env::var("LOCAL_MODEL_PORT").expect("set LOCAL_MODEL_PORT")
    );
    let command = "python3 estimate.py lwage union --controls expersq married";
    let task = json!({"id": "A1", "description": format!("Run this command with the bash tool: {command}"), "report": ["beta", "se", "obs"]});
    for (provider, url) in [
        ("anthropic", url.clone()),
        ("openai-compatible", format!("{url}/v1")),
    ] {
        let project = Project::default()
            .env("DAWNBOARD_PROVIDER", provider)
            .env("DAWNBOARD_BASE_URL", &url);
        let project = project
            .env("DAWNBOARD_MODEL", "granite")
            .env("DAWNBOARD_API_KEY", "dummy");
        project.settings("[model]\ncontext_tokens = 8192\nmax_tokens = 600");
        project.ok(&format!(
            "cp '{}'/examples/wage-panel/{{estimate.py,wage_panel.csv}} .",
            repository().display()
        ));
        project.add(task.clone());
        let by_subagent = project.subagent(task.clone());
        project.ok("teammate runner --identity 'You run regressions.' --drain");
        for (who, ended) in [("subagent", by_subagent), ("teammate", project.task("A1"))] {
            println!(
                "{provider} {who}: {} {} {}",
                ended["result"], ended["usage"], ended["summary"]
            );
            assert_eq!(ended["result"]["obs"], 4360, "{ended}");
            assert!((ended["result"]["beta"].as_f64().unwrap() - 0.080_001_854).abs() < 1e-7);
        }
    }
}
