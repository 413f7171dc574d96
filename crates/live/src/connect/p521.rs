//! Adds the curve P-521, which Go has and ring lacks, for the keys of clients, servers and authorities.

use std::sync::{Arc, LazyLock};

use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{DerSignature, Signature, VerifyingKey};
use p521::pkcs8::DecodePrivateKey;
use ring::digest;
use rustls::crypto::{CryptoProvider, KeyProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    alg_id,
};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{SignatureAlgorithm, SignatureScheme};

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

/// A handshake uses the first. An authority may sign with any.
static VERIFIERS: [&dyn SignatureVerificationAlgorithm; 3] = [
    &Verifier(&digest::SHA512, alg_id::ECDSA_SHA512),
    &Verifier(&digest::SHA384, alg_id::ECDSA_SHA384),
    &Verifier(&digest::SHA256, alg_id::ECDSA_SHA256),
];

#[expect(deprecated, reason = "ring has no post-quantum key exchange, which no API server demands")]
static RING: LazyLock<CryptoProvider> = LazyLock::new(rustls::crypto::ring::default_provider);

static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let WebPkiSupportedAlgorithms { all, mapping } = RING.signature_verification_algorithms;
    let (all, mapping) = ([all, &VERIFIERS].concat(), [mapping, &[(SCHEME, &VERIFIERS[..1])]].concat());
    WebPkiSupportedAlgorithms { all: all.leak(), mapping: mapping.leak() }
});

pub fn provider() -> CryptoProvider {
    CryptoProvider { signature_verification_algorithms: *ALGORITHMS, key_provider: &Keys, ..RING.clone() }
}

#[derive(Debug)]
struct Keys;

impl KeyProvider for Keys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        let key = match &der {
            PrivateKeyDer::Pkcs8(_) => p521::SecretKey::from_pkcs8_der(der.secret_der()).ok(),
            _ => p521::SecretKey::from_sec1_der(der.secret_der()).ok(),
        };
        RING.key_provider.load_private_key(der).or_else(|error| Ok(Arc::new(Key(key.ok_or(error)?.into())) as _))
    }
}

#[derive(Clone, Debug)]
struct Key(p521::ecdsa::SigningKey);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(public_key_to_spki(&alg_id::ECDSA_P521, self.0.verifying_key().to_sec1_point(false)))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature: DerSignature =
            self.0.try_sign(message).map_err(|error| rustls::Error::General(error.to_string()))?;
        Ok(signature.as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

#[derive(Debug)]
struct Verifier(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Verifier {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // A digest is a number, so zeros before it change nothing. The library refuses one that is too short.
        let (hash, mut padded) = (digest::digest(self.0, message), [0; digest::SHA512_OUTPUT_LEN]);
        padded[digest::SHA512_OUTPUT_LEN - hash.as_ref().len()..].copy_from_slice(hash.as_ref());
        let verify =
            || VerifyingKey::from_sec1_bytes(public_key)?.verify_prehash(&padded, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
