//! TLS's errors in words that say what to do.

use std::io;

use rustls::{AlertDescription as Alert, CertificateError as Certificate, Error};

/// Why one end does not accept the other, if that is what the error means.
pub(crate) fn refusal(error: &io::Error) -> Option<String> {
    Some(match error.get_ref()?.downcast_ref()? {
        Error::InvalidCertificate(cause) => format!("its certificate {}", certificate(cause)),
        Error::NoCertificatesPresented => "it showed no certificate, and one is required".into(),
        Error::AlertReceived(Alert::CloseNotify | Alert::InternalError | Alert::UserCanceled) => {
            return None;
        }
        Error::AlertReceived(alert) => format!("{} (TLS alert {alert:?})", alerted(*alert)),
        Error::PeerIncompatible(cause) => {
            format!("it has no version or cipher of TLS in common with this end ({cause:?})")
        }
        _ => return None,
    })
}

/// What is wrong with a peer's bytes, if that is what the error means.
pub(super) fn nonsense(error: &io::Error) -> Option<String> {
    let cause: &Error = error.get_ref()?.downcast_ref()?;
    Some(format!("it does not speak TLS as this listener does ({cause})"))
}

fn certificate(cause: &Certificate) -> String {
    match cause {
        Certificate::Expired | Certificate::ExpiredContext { .. } => "has expired".into(),
        Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => {
            "is not valid yet".into()
        }
        Certificate::UnknownIssuer | Certificate::BadSignature => {
            "is not signed by a trusted authority: see ssl.truststore.location".into()
        }
        Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
            format!("is for another host ({})", cause.to_string().replace(char::is_control, "?"))
        }
        _ if cause.to_string().contains("CaUsedAsEndEntity") => {
            "is not signed by a trusted authority, but is one itself: put it in the trust store"
                .into()
        }
        _ if cause.to_string().contains("UnsupportedCertVersion") => {
            "is of X.509 version 1: issue it again with an extension, such as subjectAltName".into()
        }
        _ => format!("is not valid ({cause})"),
    }
}

fn alerted(alert: Alert) -> &'static str {
    match alert {
        Alert::CertificateRequired => "it requires a certificate: see ssl.keystore.location",
        Alert::CertificateExpired => "it says that this end's certificate has expired",
        Alert::UnknownCA => "it does not trust the authority of this end's certificate",
        Alert::BadCertificate
        | Alert::CertificateUnknown
        | Alert::CertificateRevoked
        | Alert::DecryptError
        | Alert::UnsupportedCertificate => {
            "it does not accept this end's certificate, or wants one and got none"
        }
        _ => "it refused the TLS handshake",
    }
}
