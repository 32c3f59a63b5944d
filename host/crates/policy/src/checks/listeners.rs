//! Taking a connection hides it from others, so one command alone listens at each address.

use crate::policy::Policy;
use crate::problem::Problem;
use crate::syntax::socket::SocketUrl;

pub(super) fn check(policy: &Policy) -> Result<(), Problem> {
    let mut taken = Vec::new();
    for domain in &policy.domains {
        for network in &domain.networks {
            for listener in &network.listen {
                if let Some((_, other)) = taken.iter().find(|(other, _)| *other == listener) {
                    let url = SocketUrl::of(listener.0, listener.1);
                    let message = format!(
                        "{other} and {} are both granted {url} to listen on",
                        domain.location
                    );
                    let help = "give each an address of its own";
                    return Err(network.location.problem(message).help(help));
                }
                taken.push((listener, &domain.location));
            }
        }
    }
    Ok(())
}
