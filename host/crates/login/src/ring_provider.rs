//! Lets `jsonwebtoken` check signatures with `ring`, which TLS has already brought in. Each of the
//! crate's own providers would add a second cryptography library to the build.

use jsonwebtoken::crypto::{CryptoProvider, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::signature::{Error, Verifier};
use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};

static RING: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::UnsupportedAlgorithm.into()),
    verifier_factory: |algorithm, key| Ok(Box::new(RingVerifier(*algorithm, key.clone()))),
    key_utils: KeyUtils::new_unimplemented(),
};

/// A process has one provider, so an embedding program that has chosen its own keeps that.
pub(crate) fn install() {
    if CryptoProvider::try_get_default().is_none() {
        let _ = RING.install_default();
    }
}

struct RingVerifier(Algorithm, DecodingKey);

impl JwtVerifier for RingVerifier {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for RingVerifier {
    fn verify(&self, message: &[u8], proof: &Vec<u8>) -> Result<(), Error> {
        let rsa = |scheme| match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                // Some issuers write a sign byte, which `ring` refuses.
                let n: Vec<_> = n.iter().copied().skip_while(|byte| *byte == 0).collect();
                (RsaPublicKeyComponents { n: &n, e }.verify(scheme, message, proof)).ok()
            }
            DecodingKeyKind::SecretOrDer(_) => None,
        };
        let curve = |scheme: &'static dyn signature::VerificationAlgorithm| {
            let key = UnparsedPublicKey::new(scheme, self.1.try_get_as_bytes().ok()?);
            key.verify(message, proof).ok()
        };
        let verified = match self.0 {
            Algorithm::RS256 => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            Algorithm::RS384 => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            Algorithm::RS512 => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            Algorithm::PS256 => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            Algorithm::PS384 => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            Algorithm::PS512 => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            Algorithm::ES256 => curve(&signature::ECDSA_P256_SHA256_FIXED),
            Algorithm::ES384 => curve(&signature::ECDSA_P384_SHA384_FIXED),
            Algorithm::EdDSA => curve(&signature::ED25519),
            _ => None,
        };
        verified.ok_or_else(Error::new)
    }
}
