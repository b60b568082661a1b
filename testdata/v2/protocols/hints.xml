<?xml version='1.0' encoding='UTF-8'?>
<root version="1">
<Table_xml name="stock" first="true">
<file name="stock" id="c1" mode="0"/>
<column name="id" type="int" native="mysql:int"/>
</Table_xml>
<Data_xml><info><SEQUENCE>1</SEQUENCE><SOURCE_TABLE>stock</SOURCE_TABLE><PRIMARY_KEY/><OPERATION>0</OPERATION><TIMESTAMP>1970-01-01T00:00:00.000001Z</TIMESTAMP><NODE>shop&lt;0123456789.abcdef0123</NODE></info><data><id>7</id></data></Data_xml>
<Table_xml name="stock" sheet="xflow-hints-1:WEZCAQAAAOQS4QEKlwESZAoCaWQQAzIJbXlzcWw6aW50Ug8KCmhpbnQuaG9sZHMSATRSEQoMaGludC5pZ25vcmVzEgE1UhIKDGhpbnQubGFzdF9pZBICNDFSGQoPaGludC50ZXN0Lm93bmVyEgZjb2x1bW4iFQoNaGludC5jYXB0dXJlZBIEdHJ1ZSIYCg9oaW50LnRlc3Qub3duZXISBXRhYmxlIiQKAmMxEgVzdG9ja0IXCg9oaW50LnRlc3Qub3duZXISBGZpbGVSHwoPaGludC50ZXN0Lm93bmVyEgxydW4gJiDmlbDph48=" last="true">
<file name="stock" id="c1" mode="0"/>
<column name="id" type="int" native="mysql:int"/>
</Table_xml>
</root>
