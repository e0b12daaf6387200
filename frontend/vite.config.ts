import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../backend/steelyard/api/page",
    emptyOutDir: true,
    // The content security policy allows no font from a data: address.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 900,
    reportCompressedSize: false,
    license: { fileName: "licenses.txt" },
  },
  // Keeping the Host header lets the server's check of Origin pass.
  server: { proxy: { "/api/v1": { target: "http://127.0.0.1:8000", changeOrigin: false } } },
});
