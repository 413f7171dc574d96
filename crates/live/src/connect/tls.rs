//! TLS that takes the certificates and keys that kubectl takes, and trusts a server on the same terms.

use std::sync::Arc;

use kube::Config;
use kube::client::ConfigExt;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tower::BoxError;
use x509_cert::Certificate;
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::ExtendedKeyUsage;

use super::p521;

/// `serverAuth` and `anyExtendedKeyUsage`.
const SERVER_USAGES: [ObjectIdentifier; 2] =
    [ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.1"), ObjectIdentifier::new_unwrap("2.5.29.37.0")];

/// A client certificate, with any that signed it, and its key. Both are PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// `config` must name no credentials, or kube would load them too.
pub fn client_config(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig, BoxError> {
    // It fails only if an earlier connection has installed it.
    let _ = p521::provider().install_default();
    let mut tls = config.rustls_client_config()?;
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.load(tls.crypto_provider())?));
    }
    // In a pod the authority is a file, which kube reads again as it rotates.
    if let (Some(trusted), None, false) = (&config.root_cert, &config.root_cert_file, config.accept_invalid_certs) {
        tls.dangerous().set_certificate_verifier(Arc::new(SignedOrPinned::new(trusted)?));
    }
    Ok(tls)
}

impl Identity {
    /// rustls's own loader refuses X.509 version 1, which MicroK8s issues. Judging the certificate is the server's job.
    fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey, BoxError> {
        let chain = CertificateDer::pem_slice_iter(&self.certificate).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or("the client certificate is not PEM")?;
        let key =
            PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| "the client key is not an unencrypted PEM key")?;
        let key = provider.key_provider.load_private_key(key)?;
        if let (Ok(certificate), Some(public_key)) = (Certificate::from_der(&chain[0]), key.public_key())
            && certificate.tbs_certificate().subject_public_key_info().to_der()? != *public_key
        {
            return Err("the client key does not belong to the client certificate".into());
        }
        Ok(CertifiedKey::new(chain, key))
    }
}

/// As in Go's crypto/x509, a server's certificate that is itself among the trusted ones needs no issuer.
#[derive(Debug)]
struct SignedOrPinned {
    trusted: Vec<Vec<u8>>,
    signed: Arc<WebPkiServerVerifier>,
}

impl SignedOrPinned {
    fn new(trusted: &[Vec<u8>]) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().map(|der| CertificateDer::from(der.as_slice())));
        let signed = WebPkiServerVerifier::builder_with_provider(roots.into(), p521::provider().into()).build()?;
        Ok(Self { trusted: trusted.to_vec(), signed })
    }
}

/// All but the issuer is still checked: the dates, the purpose and the name.
fn verify_pinned(der: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<(), rustls::Error> {
    let certificate = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let fields = certificate.tbs_certificate();
    if now.as_secs() < fields.validity().not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > fields.validity().not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    let usages = fields.get_extension::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    if usages.is_some_and(|(_, usages)| !usages.0.iter().any(|usage| SERVER_USAGES.contains(usage))) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(der)?, name)
}

impl ServerCertVerifier for SignedOrPinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trusted.iter().any(|trusted| **trusted == **certificate) {
            return verify_pinned(certificate, name, now).map(|()| ServerCertVerified::assertion());
        }
        self.signed.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.signed.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}
