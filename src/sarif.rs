//! The findings of `check` or `fit` as a SARIF 2.1.0 log.

use std::path::PathBuf;

use advise::ObjectRef;
use advise::check::{Finding, RULES, Report, Rule, Severity};
use advise::fit::{Code, Fit, Place};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// `files` are the dumps that were read; none for a live cluster.
pub fn log(report: &Report, files: &[PathBuf]) -> Value {
    let artifact = artifact(files);
    let reported = report.findings.iter().map(|finding| result(finding, &artifact, json!([])));
    let ignored = report.ignored.iter().map(|ignored| {
        result(&ignored.finding, &artifact, json!([{"kind": "external", "justification": ignored.reason}]))
    });
    let unknown = report.unknown.iter().map(
        |remark| json!({"level": "note", "message": message(&remark.message), "associatedRule": {"id": remark.code}}),
    );
    of_one_run(RULES.iter().map(descriptor).collect(), unknown.collect(), reported.chain(ignored).collect())
}

pub fn of_fit(fit: &Fit) -> Value {
    let rule = |code: &Code| {
        let (title, level) = (format!("{}.", code.title()), level(code.severity()));
        json!({"id": code, "shortDescription": {"text": title}, "defaultConfiguration": {"level": level}})
    };
    let locations = |place: &Place, object: &ObjectRef| {
        let physical = json!({"artifactLocation": {"uri": artifact(&[place.file.clone().into()])}, "region": {"startLine": place.line}});
        json!([{"physicalLocation": physical, "logicalLocations": [logical_location(object)]}])
    };
    let results = fit.findings.iter().map(|finding| {
        let template = finding.place.template.as_ref().map(|it| format!(" (from {it})")).unwrap_or_default();
        let fix = finding.fix.as_ref().map(|fix| format!(" To do: {fix}.")).unwrap_or_default();
        json!({
            "ruleId": finding.code,
            "ruleIndex": Code::ALL.iter().position(|code| *code == finding.code),
            "level": level(finding.severity),
            "message": message(&format!("{}{template}: {}.{fix}", finding.object, finding.message)),
            "locations": locations(&finding.place, &finding.object),
            "partialFingerprints": fingerprints(json!([finding.code, finding.object])),
        })
    });
    let not_judged = fit.not_judged.iter().map(|it| {
        json!({"level": "note", "message": message(&format!("{} is not judged.", it.object)), "locations": locations(&it.place, &it.object)})
    });
    of_one_run(Code::ALL.iter().map(rule).collect(), not_judged.collect(), results.collect())
}

fn logical_location(object: &ObjectRef) -> Value {
    json!({"kind": "resource", "name": object.name, "fullyQualifiedName": format!("{}/{}", object.kind, object.path())})
}

fn of_one_run(rules: Value, notifications: Value, results: Value) -> Value {
    let driver = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let run = json!({
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
        "results": results,
    });
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.code,
        "shortDescription": {"text": format!("{}.", rule.title)},
        "fullDescription": {"text": rule.why},
        "help": {"text": rule.remedy},
        "defaultConfiguration": {"level": level(rule.severity)},
    })
}

fn result(finding: &Finding, artifact: &str, suppressions: Value) -> Value {
    let objects = finding.objects.iter().map(logical_location);
    json!({
        "ruleId": finding.code,
        "ruleIndex": RULES.iter().position(|rule| rule.code == finding.code),
        "level": level(finding.severity),
        "message": message(&format!("{} {}", finding.message, finding.fix)),
        "locations": [{
            "physicalLocation": {"artifactLocation": {"uri": artifact}},
            "logicalLocations": objects.collect::<Value>(),
        }],
        "suppressions": suppressions,
        "partialFingerprints": fingerprints(json!([finding.code, finding.severity, finding.objects])),
    })
}

/// Lets a code scanning service know a finding again, whatever its words, its line or the name of the dump.
fn fingerprints(identity: Value) -> Value {
    json!({"quarterdeck/v1": format!("{:x}", Sha256::digest(identity.to_string()))})
}

/// Viewers read `[text](target)` as a link and `{0}` as a placeholder, and a cluster's text must be neither.
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

/// Code scanning services refuse a result that names no file, so a live cluster gets a stand-in.
fn artifact(files: &[PathBuf]) -> String {
    let Some(path) = files.iter().find(|path| path.as_os_str() != "-") else { return "cluster".to_owned() };
    let encode = |&byte: &u8| match byte {
        b'\\' if cfg!(windows) => "/".to_owned(),
        b'-' | b'.' | b'_' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let encoded: String = path.as_os_str().as_encoded_bytes().iter().map(encode).collect();
    if path.is_absolute() { format!("file:///{}", encoded.trim_start_matches('/')) } else { encoded }
}
