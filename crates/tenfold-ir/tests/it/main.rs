//! Tests of the public API.

mod dims;
mod pass_context;
mod stored_text;
mod text_form;
mod type_rules;
mod validator;
