//! Letting a network have one's data, and taking that back.

use difc_label::Tag;
use difc_policy::Network;

use crate::owner::{Owner, OwnerError};
use crate::records::{Consent, terms_of};

impl Owner {
    pub(crate) fn consent(
        &self,
        network: &str,
        tag: &Tag,
        shown: Option<&str>,
    ) -> Result<(), OwnerError> {
        let consent = self.consent_to(self.network(network)?, tag);
        if tag.is_family() {
            return Err(OwnerError::Mistake(
                "consent is for one tag, and not for a family".to_owned(),
            ));
        } else if shown.is_some_and(|shown| shown != consent.terms) {
            return Err(OwnerError::Mistake(
                "the peer or its purpose has just changed; read it again".to_owned(),
            ));
        }
        let what = format!("agreed that {network} may be sent it");
        self.change(tag, (&what.clone(), what), move |_, records| {
            consent.save(records)
        })
    }

    pub(crate) fn withdraw(&self, network: &str, tag: &Tag) -> Result<(), OwnerError> {
        let consent = self.consent_to(self.network(network)?, tag);
        let what = format!("withdrew the consent for {network}");
        self.change(tag, (&what.clone(), what), move |_, records| {
            consent.remove(records)
        })
    }

    fn network(&self, name: &str) -> Result<&Network, OwnerError> {
        let found = self
            .policy
            .consent_networks()
            .find(|network| network.name == name);
        let none = || OwnerError::Mistake(format!("no network {name:?} asks for consent"));
        Ok(found.ok_or_else(none)?)
    }

    fn consent_to(&self, network: &Network, tag: &Tag) -> Consent {
        Consent {
            tag: tag.to_string(),
            network: network.name.clone(),
            terms: terms_of(network),
            by: self.user.clone(),
        }
    }
}
