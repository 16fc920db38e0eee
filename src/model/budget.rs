//! What a run may still spend.

use std::sync::Mutex;

use super::ModelError;

/// In dollars. A call sets its greatest possible cost aside first, so calls in flight cannot overshoot.
pub struct Budget {
    pub cap: f64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    spent: f64,
    reserved: f64,
}

pub struct Reservation<'a> {
    budget: &'a Budget,
    amount: f64,
    /// What it came to, once known.
    pub cost: f64,
}

impl Budget {
    pub fn new(cap: f64) -> Self {
        Self { cap, state: Mutex::default() }
    }

    pub fn spent(&self) -> f64 {
        self.state.lock().expect("unpoisoned").spent
    }

    /// `left_today` is what the daily cap still allows, with this run's finished calls counted in.
    pub fn reserve(&self, amount: f64, left_today: f64) -> Result<Reservation<'_>, ModelError> {
        let mut state = self.state.lock().expect("unpoisoned");
        if state.spent + state.reserved + amount > self.cap {
            let cap = self.cap;
            return Err(ModelError::Budget(format!(
                "this run's cap of ${cap:.2} is reached (models.budget.run)"
            )));
        }
        if state.reserved + amount > left_today {
            return Err(ModelError::Budget("today's cap is reached (models.budget.day)".into()));
        }
        state.reserved += amount;
        Ok(Reservation { budget: self, amount, cost: 0.0 })
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut state = self.budget.state.lock().expect("unpoisoned");
        state.reserved -= self.amount;
        state.spent += self.cost;
    }
}
