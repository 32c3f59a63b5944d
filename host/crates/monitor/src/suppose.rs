//! Asking whether an action would be allowed. Nothing changes, and nothing is recorded.

use std::sync::Arc;

use difc_label::Label;
use difc_policy::Domain;
use http::{Method, Uri};

use crate::event::{Decision, Event};
use crate::object::{Endpoint, Made, Object};
use crate::permit::{Read, Write};
use crate::state::{Receiver, Who};
use crate::subject::Subject;

pub enum Action {
    Read(Object<Made>),
    Write(Object<Made>),
    Send(Object<Made>),
    Become(Label),
    Call(Arc<Domain>),
    Request(Uri),
    Print,
    Reply,
}

impl Subject {
    pub fn would_allow(&self, action: Action) -> Decision {
        let (copy, plain) = (self.supposing(), Endpoint::default());
        match action {
            Action::Read(object) => copy.access::<Read>(&object, "").map(drop),
            Action::Write(object) => copy.access::<Write>(&object, "").map(drop),
            Action::Send(mailbox) => copy.send(&mailbox, None).map(drop),
            Action::Become(label) => copy.becoming(label).map(drop),
            Action::Call(callee) => {
                let receiver = Receiver::fixed(Who::Nobody, copy.accepts_from_callee(&plain));
                (copy.start_callee(&callee, copy.label.clone(), receiver)).map(drop)
            }
            Action::Request(uri) => copy.request(&Method::GET, &uri, plain).map(drop),
            Action::Print => copy.require(copy.print().is_some(), || Event::HiddenOutput),
            Action::Reply => copy.reply().map(drop),
        }
    }
}
