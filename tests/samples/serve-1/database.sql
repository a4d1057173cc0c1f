--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: bulkhead_documents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bulkhead_documents (
    name text NOT NULL COLLATE pg_catalog."C",
    sealed bytea,
    revision bigint DEFAULT 0 NOT NULL,
    changed timestamp with time zone DEFAULT now() NOT NULL,
    holder bigint DEFAULT 0 NOT NULL,
    held_until timestamp with time zone
);


--
-- Name: bulkhead_placements; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bulkhead_placements (
    owner bytea NOT NULL,
    replica bytea NOT NULL
);


--
-- Name: bulkhead_records; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bulkhead_records (
    owner bytea NOT NULL,
    name bytea NOT NULL,
    sealed bytea NOT NULL,
    expires bigint NOT NULL
);
ALTER TABLE ONLY public.bulkhead_records ALTER COLUMN sealed SET STORAGE EXTERNAL;


--
-- Name: bulkhead_replicas; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bulkhead_replicas (
    id bytea NOT NULL,
    address text NOT NULL,
    turn bigint NOT NULL,
    expires timestamp with time zone NOT NULL
);


--
-- Name: bulkhead_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.bulkhead_schema (
    component text NOT NULL,
    version bigint NOT NULL,
    key_check bytea NOT NULL
);


--
-- Data for Name: bulkhead_documents; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bulkhead_documents VALUES ('accounts/25bf8e1a2393f1108d37029b3df5593236c755742ec93465bbafa9b290bddcf6/secrets.mail', '\x01d8a392bcad0924f43c8a8673862cfcee57a49e73d9c709b549433da2b9842844af7ce58940baf71bf6b1bf634d507e32d9825a7180314f36ed8a923cec23a263d7ede9e5a3f0ed76f0615f77bc909e653aee95eb0b4074f54fcde54db02a8c5e84acf295639866767cf946ce5f030c741771d33a63ac55ec16e1cd7f3c1c23cd1dc9ab082b6165776fb0a1596fd746a925e6395599a99425799c4ca93dba6357145f41d8659d2f548fc8f95867874aa2fa5d362afab47136e3dbb0aab643f5185875f66c', 4091441390730544301, '2027-01-04 15:26:02.282299+00', 4091441390730544301, NULL);
INSERT INTO public.bulkhead_documents VALUES ('accounts/25bf8e1a2393f1108d37029b3df5593236c755742ec93465bbafa9b290bddcf6/login.0c03020718917725335a15dca21750be.mail', NULL, 6651017996781435713, '2027-01-04 15:26:02.285507+00', 6651017996781435713, NULL);
INSERT INTO public.bulkhead_documents VALUES ('pins/diary', '\x01c6ef1dbdf051fc8fbe13f0cd38459c7e93ac33388316d0da9d0122510c7e84343158222c0bbf025d66527b4bdc88dccc151e3556658aae0cbd30b22947a1b309030798a7a9ad782345e03d6c5e30f708ebff3c7aa7235acc028b7ff09acc8397daba3e6fc4282f55d8b7b5dc6cef41f424152c4212694832a2941fdf08544879a004d56568dbf4cfd0b57beab99686cdbe90c54333153fe54e602c2d41549060d3933927287b2549ebeee34250a712e3a056a3010b16a1bab71e31b4ea6630b82da252f52e86966d02ba37270ac32d0a098f24f197e2af144671a2329363466ee6ea4fc3b444a333be2ac5f853cbce8c5b88e642e97c70c82ac1dc9b7c344a1a0036af31186d4a20efdf23d5e577a941e645c8a030591ad70911fb28abd303e75bc87715d1557d0d32ead05ec830744cf890c7f1235ca39215849023007335d5716170b980f6adac73c62ee65c543006bf4bf872f8bf8f3ba248b158f7d98b787f6a3bd13aba669b423d9b1b3dec81143ea1758bfbd015d695606520281b524607c8e1863c5cbd5dd98eea9221ce9da6c5e5ecae5112557c011d7d73e1654133039f13469bc1db93be840306bdfd4a58faf29c2a973f04faa6b098dda560ff5c4a11034d5468c098c6183db0ebe73bb8bbb6414d532cda2bd1ea0beb5148f4b058dc7888d5a2216f4450f3e73c5e034467de8ec37c0f06411f8946d12b7c5e2864c8cdc947fd723636b21c6a19a955ac05be549d324ce00fb80f4ce58d690841866ba043475b3af41f3f73e7cfe012f87d6739b452a11e0cdb057c38c3c76d41827c51943fd423c6e232e3c5645723c5c4ccc0639a544f2071169c07b7a557778eb50568b3d4c0303345629bd445be79e1df2b6264a4e77461d39d1eeb6f195e7f19dfecb813bd', 7948845038338147161, '2027-01-04 15:26:02.407519+00', 7948845038338147161, NULL);
INSERT INTO public.bulkhead_documents VALUES ('pins/mail', '\x015ddd20b3dc4b7580a9a7779919abd208771f6505f08a147e537f1f41e32294c20896c3f77d2a00bcfa2db6974676a193926a80ac1c8d44c96979e10c6475917b30b9bdba6fd63e99296c31d78cb87fb328dcae56eb868342602079eee711238b9fabb93fcd241ad859091dcdee5b8edf1866f9d6b375e7598e36989ba191273446c4e12ee39a0c98bed8583783fc75dcac67be9129c9ffb395079eef1933dc9fcb1f34c90c1d7470cd2cd3bac1e66e0ca4bda0690a77477187a7c4a2bbf9b66c3dd487b3c0b67b0c90d17032b76c7ff7cc0c5bd79f25e2c9376cf66ccbbcefb785bb709042726314fedafd3f7e649ab44aa90077339669aaf174a01816a3ba6acfd32dd11008128fcbbdfa1120343007cd38d225cea3b8387ea76df0a307d693516213b9422f400150c697cad3bc5abbe8cdd095c7172aada38f65d26df15356a54745c8c0ed957f78f56abdb1d1fba341e57c0a8b82d1827d75c5151f97ba129e2fab1a816861af9610fd77c4f61977054d33076de583220517657aedddbba4fbed76a69d88a0d6cfe2cbc70e4bd1063211e021fde94d020ad6e5e2154d46b45801fa1b5bf434b8ea7dd37a5cfbae5a9f2a632d15b2ecdeedde3422207a38071a1691f3490160be3d5efbdffe846d6e724b4800fc8c3c6ce3c0c77d785ba3f29f5692e282e71275c27de742e77f0d1af7f3a58ceef72fa97478770c65ffe5be32dd55b003b3ce4e8bd5e6fcfa03544d79f5f166eefb53d3dfca9e65ae8b86aba8e074f50dcee01a35d73b72dad75bdacee964f226ab20eee5cf68e95e37661cb30abe30c3cf23c3dd78563a01914076eca309fb991ad7ed4ef79a0e2ced5e49712c1412bdc645102a23140eb7a8f24c5494d6172286237e01fe027ecc25ebf3779a5495d71206891ea4f3190ab23f2084c8347c4f820be3f5cd2f19859b518d8cd6e03451cc45e4331cee2fef192244665f431ae4d28c00559570e4e4106d6b89f0fe0521dfb4a0db74552c4c46479e4a7f', 69347604367308351, '2027-01-04 15:26:02.610387+00', 69347604367308351, NULL);


--
-- Data for Name: bulkhead_placements; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: bulkhead_records; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\x891332415972c997e12ea3164218dca3', '\x0195550589ac3b3e77cd8174f4b0f6345f61a0a6c05dd1b36e7410c6dd2b9d05150029edb2256883711675114b5f6c12a1c3bd64f65ffe413cf0bf5215bf98a8223c18d713574f65f2d3bdc0530c85f1ffa10f5bb4c52e3c82d7de9b21e0d5a6d66d4a90d08f578a3d59a57f219aae003bac19879592e30bd0a9b0a0385da487a4f4328d2808ecc980a59dce11bb536af481a6764e80cd49fb73f995577a3cc6eb86916e26f43b5020051ac62104fa457ebc924cb73c2e937f6f8664a4567ef790ff4784489a7bdffe955f89e195a1f72d1060af8b191c0c43a1930038d4383378878c2f305ec21168e4f17a74b384cfa612c9683fb6ff1b520463', 1799249162);
INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\x04001830bc3a8df6819bfb0aa66cdf59', '\x01a568825a7a154e8e025ed75fd094214ac6d1d580da20436d8934871090d90bccf20047f1599c9bd4dc6939163bf4270cc3dc7f997a12f4ca0e9088741e65cb36d821548e23333dddace0d3e25f1c24d723948d3068dc93fb476584a6a4c460cc3f30ae0886d764b48737669c45f134d541b3d547585cef3f0d454fefaf1ea416d794f0e4efad8dc0138533d102b50464a50210b2710b1e03faa92f9859e9931d639b28f6784477cbc6fdd0e0eb7b614ea8eb37633483143442cb92ce15211ac689ad26d4426de93789b650890493c60f8ac9a6bf088c4f8840667427030acf25557490ab40e0d0ecf5cae5cb526cf818dc9290bc753002c275f6e6a7f0032a67b4177f13f2f461bcd033cfc579a1dff98baa7e617b8c72b1cb6ae7', 2899076362);
INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\x3e66dcb2419ccff8e7a88738f8cd5e7f', '\x0170926e9b1e0c6d8d588e9b735307dfc62c0af0c93a12a9a88d698afbe580a35fabc914c8aba81c0847cc2b963a2a3fa0558538d39fd0b65a02d5dd9150e06ba50e46226444d0b1aeb9047f413114fc09554e12ca9420c7d540c44a27c1967940aa5fb2218cca3b85b11b381ff9fd5bedbb427284dbe3fd5910050125faccdcc17d189373eab49ffdd340b60847370a032f1a832e6c7797f16ff0e5ede0256d7bf9ef5001d98922c896c1017fff4918b6827303fd6b245091b13d2ebc68543ec5a89fadc35542ecda1a0a279302818a6bd478a78eee05c362cc494c3577e6ddce4c8aa5303087e86ffe4b7373d33093231bc015f58d1e13e2a0ad0973e23ff5608ca9a7ef4140c975069e64ede96f3de3d5e47b1b6f01b618f44fed88bc86228cdf13ca1dc12b3a6808aa70a981a07da3c8bffff93fa284e2301b931505a6210649ec9a2d4cfa1aed41c7c7ab6f842cd44dc0ffba489ae9a832718a393fc767b67561651d3e52149529a1807da486826daa55588634d2f529fd94e35c72deb978782bfe1d6c45a512354815f2b99432edc8', 1799249162);
INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\xe395f7e1624eac8056a30d5045fb4e75', '\x01fb88ccda30d44397ed36274b4abc0b3f890042b387c364b508a0cd9ac72d84f08715714b06a102757be366bbfb830fb42c6318a72ddec92479c5ecfc8f08b3445b03c45fb5c66b44e31e7d54c68bb36ce4c53e7d461901a6a41bf9a37a2390195d1daa1e83899a5968cc3d04a8ba6f352fdfd65b0156febe62fa824f2d7d31356736e1c930924dd0f9b6efb40fa25891c8b12551ab0db883e64c5cec76f256d0beff49500f7a0cd31c98001dd2cdfb7e93239da736542b57fe3b2b1ce11ebe6341647d57f971e39065fbc90980b52b7a37439d5ba89037b93c781c1eb08a2eab535c', 1799249162);
INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\x25ba822eaeeeace563896ee5c2fd2582', '\x013a30b7a68523b95aa975611f0523d7b518ce303c64f56c01abb1c7713a50966215458336eeb709f2ee52429ac48cc29b71710f625893cb47ca0caef46aa8bb9a299dd5e32ade0c975c9820062a3b2f5633d569f24f6ca8b3786625cd42ded5069ef361dbe54ea9772159af5acc901f7b51272cf13df2071f619cac9298f6c941b1b4a6322dc446af0cadb853c9ccbb25b401fbb6ee02dbb4a6ea040423b9f478bc3700c6107d3dfeb25ee3fb21577b644236b327f52d7691e18c5ff619cf5c779964a588152a32fc2a030df8c041bb0dee431172de39cfc074d9959acb1ddaab2c22ecefbec9f100eda75d4d8396f564922633b43282595856593602e34d3970c1c6a40c0bb4db4b24ae9201e61d21beaba2d4e36a7950f7bfa5d3', 2899076362);
INSERT INTO public.bulkhead_records VALUES ('\x22bbf2d9d45c8ae46316a4697cfb50de', '\x89bb1efa0b4cfee3239e06e018cca2a4', '\x01a96323d966e774ff10d11f4b692aa2b3df2612e99d149ec680b7b1920f71b7faf220dde8038a6a4c7b9c3fb8fac9a4cdc0c183035556de2aa372cedce07de64f2ae98ef3e4575bf1233eeeb30acc3277236206439adf449bd16e33bd1c2be628a454fcaf8a840e5bcf9ebfcc12df437af278b5822f57b660f1a96e9a8722d071b6fb79470ce5a182c8eb18cd8de6968aef1e2c755b3b5814ac4521862923a12910352b49ef72560932fd34a926b94c0c43f4af82a6079a8fbc201626e526736f3d48b1a42f9b992dc7361c22258bc61076de66403bc821a05a291e1cc48a2013f31b39a2de55aa5c9a8dafc0ad63', 1799249162);


--
-- Data for Name: bulkhead_replicas; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: bulkhead_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.bulkhead_schema VALUES ('documents', 1, '\x38b008951edf1d06290814516d5c48efb019c758e11523c6afbac47e6db97139');
INSERT INTO public.bulkhead_schema VALUES ('records', 1, '\x38b008951edf1d06290814516d5c48efb019c758e11523c6afbac47e6db97139');


--
-- Name: bulkhead_documents bulkhead_documents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_documents
    ADD CONSTRAINT bulkhead_documents_pkey PRIMARY KEY (name);


--
-- Name: bulkhead_placements bulkhead_placements_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_placements
    ADD CONSTRAINT bulkhead_placements_pkey PRIMARY KEY (owner);


--
-- Name: bulkhead_records bulkhead_records_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_records
    ADD CONSTRAINT bulkhead_records_pkey PRIMARY KEY (owner, name);


--
-- Name: bulkhead_replicas bulkhead_replicas_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_replicas
    ADD CONSTRAINT bulkhead_replicas_pkey PRIMARY KEY (id);


--
-- Name: bulkhead_schema bulkhead_schema_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_schema
    ADD CONSTRAINT bulkhead_schema_pkey PRIMARY KEY (component);


--
-- Name: bulkhead_documents_changed_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bulkhead_documents_changed_idx ON public.bulkhead_documents USING btree (changed);


--
-- Name: bulkhead_placements_replica_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bulkhead_placements_replica_idx ON public.bulkhead_placements USING btree (replica);


--
-- Name: bulkhead_records_expires_idx; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX bulkhead_records_expires_idx ON public.bulkhead_records USING btree (expires);


--
-- Name: bulkhead_placements bulkhead_placements_replica_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.bulkhead_placements
    ADD CONSTRAINT bulkhead_placements_replica_fkey FOREIGN KEY (replica) REFERENCES public.bulkhead_replicas(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

