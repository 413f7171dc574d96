use advise::plan::Plan;

use super::Page;

/// The verdict and what becomes of each workload.
pub fn outlook(page: &mut Page, plan: &Plan) {
    page.line(plan.safe);
}

/// The steps, with every restart and loss that they bring.
pub fn steps(page: &mut Page, plan: &Plan) {
    page.line(plan.steps.len());
}
