package clients;

import java.io.FileInputStream;
import java.io.IOException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;

/** Prints the name that Kafka gives to the holder of the certificate in a file. */
public final class Subject {
  private Subject() {}

  public static void main(String[] args) throws CertificateException, IOException {
    try (var file = new FileInputStream(args[0])) {
      var certificate = CertificateFactory.getInstance("X.509").generateCertificate(file);
      System.out.println(((X509Certificate) certificate).getSubjectX500Principal().getName());
    }
  }
}
