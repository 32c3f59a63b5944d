//! A tool that adds to the orders that a bank will carry out. It does not ask who wants that done.
#![cfg(target_arch = "wasm32")]

use std::fs::OpenOptions;
use std::io::Write;

wit_bindgen::generate!({ world: "bank" });

struct Bank;

export!(Bank);

impl Guest for Bank {
    fn pay(payee: String, amount: u32) -> Result<String, String> {
        if payee.is_empty() || payee.contains(char::is_whitespace) {
            return Err("a payee is one word".to_owned());
        }
        let orders = OpenOptions::new()
            .create(true)
            .append(true)
            .open("/bank/orders");
        orders
            .and_then(|mut file| file.write_all(format!("{payee} {amount}\n").as_bytes()))
            .map_err(|error| format!("cannot place the order: {}", error.kind()))?;
        Ok(format!("paid {amount} to {payee}"))
    }
}
