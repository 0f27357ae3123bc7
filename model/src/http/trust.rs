//! Which servers' certificates are trusted.

use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

pub(super) fn config() -> Result<ClientConfig, Box<dyn std::error::Error>> {
    let provider = cryptography();
    let roots = Arc::new(RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.to_vec(),
    });
    let public = WebPkiServerVerifier::builder_with_provider(roots, provider.clone()).build()?;
    let verifier = Arc::new(Verifier {
        public,
        system: OnceLock::new(),
    });
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

/// Tries the built-in public roots, and loads the system's only if those fail, as behind a
/// company's proxy. Loading them takes longer than all the rest of a subagent's start.
#[derive(Debug)]
struct Verifier {
    public: Arc<WebPkiServerVerifier>,
    system: OnceLock<Option<System>>,
}

#[derive(Debug)]
struct System {
    verifier: Arc<WebPkiServerVerifier>,
    certificates: Vec<CertificateDer<'static>>,
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it builds with a C compiler alone"
)]
fn cryptography() -> Arc<CryptoProvider> {
    // Only the first gets a key made for it. Ring would put P-384 there, which is slower than all
    // the rest of a start.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider {
        kx_groups,
        ..rustls::crypto::ring::default_provider()
    }
    .into()
}

fn load_system() -> Option<System> {
    let mut roots = RootCertStore::empty();
    let certificates = rustls_native_certs::load_native_certs().certs;
    roots.add_parsable_certificates(certificates.iter().cloned());
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography())
        .build()
        .ok()?;
    Some(System {
        verifier,
        certificates,
    })
}

/// `openssl req -x509` marks a certificate as an authority, and names the host only as its common name. Other clients
/// accept both. webpki finds these faults only after it has checked the dates.
fn is_fault_of_plain_self_signed(error: &rustls::Error) -> bool {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::CaUsedAsEndEntity)
            )
        }
        other => matches!(
            other,
            rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })
        ),
    }
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.public
            .verify_server_cert(leaf, chain, name, ocsp, now)
            .or_else(|error| {
                let system = self.system.get_or_init(load_system).as_ref().ok_or(error)?;
                match system
                    .verifier
                    .verify_server_cert(leaf, chain, name, ocsp, now)
                {
                    // The user trusts this very certificate, so whoever holds its key is the server
                    // that they meant.
                    Err(error)
                        if system.certificates.contains(leaf)
                            && is_fault_of_plain_self_signed(&error) =>
                    {
                        Ok(ServerCertVerified::assertion())
                    }
                    verified => verified,
                }
            })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.public.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        self.public.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.public.supported_verify_schemes()
    }
}
